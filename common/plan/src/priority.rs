//! How much of the cluster a query gets when others want it too.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Priority {
    Lowest,
    Low,
    #[default]
    Normal,
    High,
    Highest,
    Critical,
}

impl Priority {
    /// In order of [`rank`](Self::rank).
    pub const ALL: [Self; 6] = [Self::Lowest, Self::Low, Self::Normal, Self::High, Self::Highest, Self::Critical];

    pub fn rank(self) -> u8 {
        self as u8
    }

    pub fn name(self) -> &'static str {
        ["Lowest", "Low", "Normal", "High", "Highest", "Critical"][self as usize]
    }

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|priority| priority.name().eq_ignore_ascii_case(name.trim()))
    }
}
