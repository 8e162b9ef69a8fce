use super::*;
use crate::value::Value;
use crate::{Code, error};

fn new_store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().join("store"), Durability::Normal);
    (folder, store)
}

fn save(store: &Store, branch: &str, state: &Value) -> CheckpointId {
    store.write(|tx| tx.save("run", branch, Step::now(Meta::new("STEP")), state.clone())).unwrap().id
}

fn counter(number: usize) -> Value {
    Value::of(&serde_json::json!({ "constant": "x".repeat(300), "number": number, "noise": format!("{number:0>200}") }))
}

#[test]
fn sqlite_has_the_fix_for_its_wal_race() {
    assert!(rusqlite::version_number() >= 3_051_003);
}

#[test]
fn states_come_back_in_any_order_across_full_copies() {
    let (_folder, store) = new_store();
    let ids: Vec<_> = (0..400).map(|number| save(&store, MAIN, &counter(number))).collect();
    store.close();
    let depths: Vec<_> = store.read(|db| ids.iter().map(|id| Ok(db.row(*id)?.depth)).collect()).unwrap();
    assert!((2..20).contains(&depths.iter().filter(|depth| **depth == 0).count()));
    let mut random = fastrand::Rng::with_seed(3);
    for number in std::iter::repeat_with(|| random.usize(..ids.len())).take(800) {
        assert_eq!(store.read(|db| db.state(ids[number])).unwrap().json(), counter(number).json());
    }
}

#[test]
fn a_rolled_back_state_is_never_served_from_the_cache() {
    let (_folder, store) = new_store();
    save(&store, MAIN, &counter(0));
    let failed: Result<()> = store.write(|tx| {
        let lost = tx.save("run", MAIN, Step::now(Meta::new("STEP")), counter(1))?;
        tx.state(lost.id)?;
        Err(error!(Io, "the commit fails"))
    });
    assert!(failed.is_err());
    let ids = [save(&store, MAIN, &counter(2)), save(&store, MAIN, &counter(3))];
    assert_eq!(store.read(|db| Ok([db.state(ids[1])?, db.state(ids[0])?])).unwrap(), [counter(3), counter(2)]);
}

#[test]
fn a_failed_job_leaves_its_batch_alone() {
    let (_folder, store) = new_store();
    let (sender, outcomes) = std::sync::mpsc::channel();
    let hold = store.0.writer.lock();
    for branch in [MAIN, MAIN, "unknown", MAIN] {
        let sender = sender.clone();
        let work = move |tx: &mut Writer| tx.save("run", branch, Step::now(Meta::new("STEP")), counter(0));
        store.enqueue(work, move |saved| {
            sender.send(saved.map(|saved| saved.index).map_err(|error| error.code)).unwrap()
        });
    }
    drop(hold);
    store.flush();
    assert_eq!(outcomes.try_iter().collect::<Vec<_>>(), [Ok(0), Ok(1), Err(Code::NotFound), Ok(2)]);
}

#[test]
fn the_outline_of_a_long_run_is_stored() {
    let (_folder, store) = new_store();
    let mut tracker = Tracker::new(Value::parse(r#"{"log":[]}"#).unwrap());
    let head = store.write(|tx| {
        let step = Step::now(Meta::new("STEP"));
        let mut tip = tx.tip("run", MAIN, step.created_at)?;
        for at in 0..1500 {
            tx.append(&mut tip, step.clone(), tracker.edit(format!("[[[0],{at},0,\"{at:0>300}\"]]"))?)?;
        }
        let head = tip.head().unwrap();
        tx.finish(tip, tracker.state()).map(|()| head)
    });
    store.write(|tx| tx.sql.run("UPDATE checkpoints SET patch = x'00'", &[])).unwrap();
    assert_eq!(store.read(|db| db.outline(head.unwrap())).unwrap().json(), r#"{"log":1500}"#);
}

#[test]
fn a_step_of_a_long_run_reads_the_same_from_its_sketch() {
    let (store, mut random) = (Store::in_memory(), fastrand::Rng::with_seed(4));
    let start = format!(r#"{{"log":[],"text":"{}","inner":{{"count":0,"list":[]}}}}"#, "x".repeat(600));
    let mut tracker = Tracker::new(Value::parse(&start).unwrap());
    let mut length = 0;
    let record = |tx: &mut Writer| {
        let mut tip = tx.tip("run", MAIN, crate::time::Time::now())?;
        let append = |at: usize| {
            let patch = match random.u8(..12) {
                0 if length > 0 => format!("[[[0,{},0],{at}]]", random.usize(..length)),
                1 if length > 0 => format!(r#"[[[0],{},1,{{"n":{at}}}]]"#, random.usize(..length)),
                2 => r#"[[[1],3,1,"y"]]"#.into(),
                3 => format!("[[[2,0],{at}],[[2,1],0,0,{at}]]"),
                _ => {
                    length += 1;
                    format!(r#"[[[0],{},0,{{"n":{at},"pad":"{at:0>600}"}}]]"#, length - 1)
                }
            };
            let (draft, step) = (tracker.edit(patch.clone())?, Step::now(Meta::new("STEP")));
            // A sketch is made from the state, from the stored one before it, and from the one at hand.
            let size = tracker.state().size();
            Ok(if at < 1500 { tx.append(&mut tip, step, draft) } else { tx.append_patch(&mut tip, step, patch, size) }?
                .id)
        };
        (0..3100).map(append).collect::<Result<Vec<_>>>()
    };
    let ids = store.write(record).unwrap();
    let steps = || ids[1020..1070].windows(2).chain(ids[2045..2070].windows(2)).chain(ids[3070..].windows(2));
    let shown = |found: Vec<crate::value::Change>| format!("{found:?}");
    let rebuilt =
        |db: &Reader, pair: &[CheckpointId]| Ok(crate::value::changes(&db.state(pair[0])?, &db.state(pair[1])?));
    let expected: Vec<_> = steps().map(|pair| shown(store.read(|db| rebuilt(db, pair)).unwrap())).collect();
    for (pair, expected) in steps().zip(&expected) {
        assert_eq!(shown(store.read(|db| db.changes(pair[0], pair[1])).unwrap()), *expected);
    }

    // Without the start of the chain, only a sketch can answer.
    store.write(|tx| tx.sql.run("UPDATE checkpoints SET patch = x'00' WHERE depth < 9", &[])).unwrap();
    *store.0.cache.lock() = cache::Cache::default();
    let answered = steps().filter(|pair| store.read(|db| db.changes(pair[0], pair[1])).is_ok()).count();
    assert!((60..expected.len()).contains(&answered), "{answered}");
}

#[test]
fn a_session_with_a_damaged_branch_can_be_removed() {
    let (_folder, store) = new_store();
    save(&store, MAIN, &counter(0));
    store.write(|tx| tx.sql.run("UPDATE branches SET about = '{'", &[])).unwrap();
    assert!(crate::maintenance::delete_session(&store, "run").unwrap());
    let verified = crate::maintenance::verify(&store).unwrap();
    assert_eq!((verified.ok, verified.checkpoints), (true, 0));
}
