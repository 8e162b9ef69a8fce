//! A transcript is refused by name or imported, and importing it again adds nothing. The viewer reads anything.

use retread::ops::transcript::Lines;
use retread::store::Store;
use retread::value::Json;
use retread::{Code, agents, record};

pub fn check(input: &[u8]) {
    let mut viewed = Lines::new("run.jsonl".into(), None);
    String::from_utf8_lossy(input).lines().for_each(|line| viewed.line(line));
    viewed.catch_up();

    let folder = tempfile::tempdir().unwrap();
    let (path, store) = (folder.path().join("run.jsonl"), Store::in_memory());
    std::fs::write(&path, input).unwrap();
    let import = || {
        agents::read(&path, &mut drop)
            .and_then(|run| store.write(|tx| record::store_run(&store, tx, run, &mut Default::default(), &mut drop)))
    };
    match import() {
        Err(error) => assert_eq!(error.code, Code::InvalidTranscript, "{error}"),
        Ok(imported) => {
            assert_eq!(import().unwrap().added, 0);
            let state = store.read(|db| db.state(db.lineage(&imported.session_id, "main")?.head().unwrap())).unwrap();
            assert!(Json::parse(&state.json()).is_ok());
        }
    }
}
