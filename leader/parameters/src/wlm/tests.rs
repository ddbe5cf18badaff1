use super::*;

#[test]
fn a_query_goes_to_the_first_queue_that_matches_and_hops_to_the_next() {
    let configuration = Configuration::parse(
        r#"[{"user_group":["dba_*"],"user_group_wild_card":1}, {"query_group":["etl*"],"user_role":["loader"]},
            {"query_group":["report"]}, {}, {"short_query_queue":true}]"#,
    )
    .unwrap();
    let labelled = |label: &str| Applicant { query_group: label.into(), ..Applicant::default() };
    let dba = Applicant { groups: vec!["DBA_east".into()], ..labelled("report") };
    let loader = Applicant { roles: vec!["loader".into()], ..labelled("") };
    let superuser = Applicant { superuser: true, ..labelled("superuser") };
    let applicants = [&dba, &loader, &labelled("etl1"), &labelled("Report"), &superuser, &labelled("superuser")];
    assert_eq!(applicants.map(|applicant| configuration.route(applicant).class), [6, 7, 9, 8, 5, 9]);
    assert_eq!([6, 8].map(|class| configuration.next_match(&dba, class).map(|queue| queue.class)), [Some(8), None]);
    assert_eq!(configuration.queue(6).memory_percent, Some(25.0));
}

#[test]
fn what_could_not_take_effect_is_refused_by_name() {
    let rule = |metric: &str, action: &str| {
        let predicate = format!(r#"[{{"metric_name":"{metric}","operator":">","value":1}}]"#);
        format!(r#"[{{"rules":[{{"rule_name":"r","predicate":{predicate},"action":"{action}"}}]}}]"#)
    };
    for (text, cause) in [
        ("[]".into(), "1 to 8 queues"),
        ("[{".into(), "line 1"),
        (r#"[{"query_concurency":2}]"#.into(), "query_concurency"),
        (r#"[{"query_concurrency":0}]"#.into(), "from 1 to 50"),
        (r#"[{"query_concurrency":46},{}]"#.into(), "adds up to 51"),
        (r#"[{"memory_percent_to_use":40},{}]"#.into(), "all queues or on none"),
        (r#"[{"memory_percent_to_use":60},{"memory_percent_to_use":60}]"#.into(), "more than 100"),
        (r#"[{"query_group":["a"]}]"#.into(), "the default one"),
        (r#"[{"auto_wlm":true,"query_concurrency":2}]"#.into(), "for manual queues"),
        (r#"[{"auto_wlm":true,"priority":"critical"}]"#.into(), "\"critical\" is not"),
        (r#"[{"priority":"low"}]"#.into(), "for automatic queues"),
        (r#"[{},{"short_query_queue":true,"max_execution_time":5}]"#.into(), "1000 to 20000"),
        (rule("rows", "log"), "no metric \"rows\""),
        (rule("query_blocks_read", "log"), "query_blocks_read is not supported"),
        (rule("query_queue_time", "hop"), "cannot hop"),
        (rule("cpu_skew", "change_query_priority"), "log, hop or abort"),
    ] {
        let error = Configuration::parse(&text).unwrap_err();
        assert!(error.message().contains(cause), "{text}: {error}");
    }
}
