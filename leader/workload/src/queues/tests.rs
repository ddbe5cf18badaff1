use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::ScalingUsage;

const SECOND: i64 = 1_000_000;

fn queues(json: &str) -> Queues {
    Queues::new(Arc::new(Configuration::parse(json).unwrap()), Capacity { bytes: 900, threads: 2 })
}

fn claim(class: ServiceClass) -> Claim {
    Claim { class, slots: 1, entered: 1000 * SECOND, ..Claim::default() }
}

fn granted(answers: Vec<Answer>) -> Vec<Ticket> {
    answers.into_iter().filter_map(|(ticket, grant)| grant.map(|_| ticket)).collect()
}

impl Queues {
    fn admits(&mut self, ticket: Ticket, claim: Claim) -> bool {
        granted(self.receive(ticket, Message::Wait(claim))) == [ticket]
    }
}

#[test]
fn a_query_that_wants_several_slots_is_not_overtaken() {
    let mut queues = queues(r#"[{"query_group":["a"],"query_concurrency":3},{}]"#);
    assert!(queues.admits(1, claim(6)));
    assert!(!queues.admits(2, Claim { slots: 3, ..claim(6) }));
    assert!(!queues.admits(3, claim(6)));
    assert!(queues.admits(4, claim(7)));
    assert_eq!(queues.receive(4, Message::Try(claim(6))), [(4, None)]);
    assert_eq!(granted(queues.leave(1)), [2]);
    assert_eq!(granted(queues.leave(2)), [3]);
}

#[test]
fn automatic_queues_admit_by_memory_and_serve_by_priority_and_age() {
    let mut queues = queues(r#"[{"auto_wlm":true}]"#);
    let large = |priority| Claim { bytes: u64::MAX, priority, ..claim(100) };
    assert!((1..=3).all(|ticket| queues.admits(ticket, large(Priority::Normal))));
    assert!(!queues.admits(4, large(Priority::Low)));
    assert!(!queues.admits(5, large(Priority::High)));
    assert!(!queues.admits(6, Claim { entered: 0, ..large(Priority::Lowest) }));
    assert_eq!([1, 2, 3].map(|ticket| granted(queues.leave(ticket))), [[6], [5], [4]]);
    assert!(!queues.admits(7, large(Priority::Normal)));
    assert_eq!(granted(queues.receive(7, Message::Prioritise(Priority::Critical))), [7]);
}

#[test]
fn a_full_automatic_queue_still_takes_higher_priorities_and_short_queries() {
    let mut queues = queues(r#"[{"auto_wlm":true}]"#);
    assert!((1..=5).all(|ticket| queues.admits(ticket, claim(100))));
    assert!(!queues.admits(6, claim(100)));
    assert!(queues.admits(7, Claim { priority: Priority::High, ..claim(100) }));
    let answers = queues.receive(8, Message::Wait(Claim { is_short: true, ..claim(100) }));
    assert_eq!(answers, [(8, Some(Grant { class: SHORT_QUERY_CLASS, site: None }))]);
}

#[test]
fn a_group_starts_for_those_that_wait_and_stops_when_idle() {
    let mut queues = queues(r#"[{"query_concurrency":1,"concurrency_scaling":"auto"}]"#);
    let (policy, at) = (ScalingPolicy { max_groups: 1, idle_micros: 10 * SECOND }, |time: i64| (1000 + time) * SECOND);
    assert!(queues.admits(1, claim(6)) && !queues.admits(2, Claim { pinned: Some(None), ..claim(6) }));
    assert_eq!(queues.plan_groups(&[], policy, at(1)), None);
    assert!((3..=4).all(|ticket| !queues.admits(ticket, claim(6))));
    assert_eq!(queues.plan_groups(&[], policy, at(0)), None);
    assert_eq!(queues.plan_groups(&[], policy, at(1)), Some(GroupPlan::Start));
    assert_eq!(queues.plan_groups(&[(7, true)], policy, at(2)), None);
    assert_eq!(queues.dispatch(), [(3, Some(Grant { class: 6, site: Some(7) }))]);
    assert_eq!(granted(queues.leave(3)), [4]);
    assert_eq!(queues.plan_groups(&[(7, true)], policy, at(30)), None);
    queues.leave(4);
    assert_eq!(queues.plan_groups(&[(7, true)], policy, at(39)), None);
    let usage = ScalingUsage { start: at(2), end: at(40), queries: 2 };
    assert_eq!(queues.plan_groups(&[(7, true)], policy, at(40)), Some(GroupPlan::Stop(7, usage)));
}

#[test]
fn random_traffic_never_overfills_a_queue_and_is_all_served() {
    for seed in 0..50 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut queues = queues(r#"[{"query_group":["a"],"query_concurrency":3},{"query_concurrency":3}]"#);
        let (mut asked, mut running, mut served) = (HashMap::new(), Vec::new(), 0);
        while asked.len() < 100 || !running.is_empty() {
            let answers = if asked.len() < 100 && (running.is_empty() || random.random_bool(0.6)) {
                let wanted = Claim { slots: random.random_range(1..=3), ..claim(random.random_range(6..=7)) };
                let ticket = asked.len() as Ticket;
                asked.insert(ticket, wanted.clone());
                queues.receive(ticket, Message::Wait(wanted))
            } else {
                served += 1;
                queues.leave(running.swap_remove(random.random_range(0..running.len())))
            };
            running.extend(granted(answers));
            for class in [6, 7] {
                let claims = running.iter().map(|ticket| &asked[ticket]).filter(|claim| claim.class == class);
                assert!(claims.map(|claim| claim.slots).sum::<u32>() <= 3, "seed {seed}");
            }
        }
        assert_eq!(served, 100, "seed {seed}");
    }
}
