//! Reading what a person types: line editing and the history.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};

use super::Connection;
use super::completion::Completion;

const HISTORY_ENTRIES: usize = 10_000;

pub struct Terminal {
    /// `None` while it reads, on a thread of its own.
    editor: Option<Editor<Completion, DefaultHistory>>,
    history_file: Option<PathBuf>,
    /// The lines of the statement under way, which the history will have as one entry.
    entry: Vec<String>,
}

pub enum Typed {
    Text(String),
    /// Ctrl-C.
    Interrupt,
    /// Ctrl-D.
    End,
}

impl Terminal {
    pub fn open(history_file: Option<PathBuf>) -> Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?;
        let mut editor = Editor::with_config(config.build())?;
        let history_file = history_file.or_else(|| Some(env::home_dir()?.join(".slipher_history")));
        if let Some(file) = history_file.as_ref().filter(|file| file.exists())
            && let Err(error) = editor.load_history(file)
        {
            eprintln!("cannot read the history in {}: {error}", file.display());
        }
        Ok(Self { editor: Some(editor), history_file, entry: Vec::new() })
    }

    pub async fn read(&mut self, prompt: String, connection: Arc<Connection>) -> Result<Typed> {
        let mut editor = self.editor.take().context("the terminal is lost")?;
        editor.set_helper(Some(Completion::new(connection, self.entry.join("\n"))));
        let (line, mut editor) = tokio::task::spawn_blocking(move || (editor.readline(&prompt), editor)).await?;
        editor.set_helper(None);
        self.editor = Some(editor);
        match line {
            Ok(line) => {
                self.entry.push(line.clone());
                Ok(Typed::Text(line))
            }
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(error).context("cannot read from the terminal"),
        }
    }

    /// Adds the lines since the last call to the history, unless they may hold a password or a key.
    pub fn end_entry(&mut self) {
        let entry = std::mem::take(&mut self.entry).join("\n");
        if let Some(editor) = &mut self.editor
            && !slipher_parser::mentions_secret(&entry)
            && editor.add_history_entry(entry.trim()).unwrap_or(false)
            && let Some(file) = &self.history_file
            && let Err(error) = editor.append_history(file)
        {
            eprintln!("cannot keep the history in {}: {error}", file.display());
            self.history_file = None;
        }
    }
}
