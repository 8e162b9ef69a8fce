//! A transcript is refused by name or imported, and importing it again adds nothing. The viewer reads anything.

use retread::crew::transcript::Parser;
use retread::store::Store;
use retread::value::Json;
use retread::{Code, agents};

pub fn check(input: &[u8]) {
    let mut parser = Parser::default();
    String::from_utf8_lossy(input).lines().for_each(|line| parser.line(line));

    let folder = tempfile::tempdir().unwrap();
    let (path, store) = (folder.path().join("run.jsonl"), Store::in_memory());
    std::fs::write(&path, input).unwrap();
    let import = || agents::read(&path, |_| {}).and_then(|read| store.write(|tx| agents::merge(tx, read, &mut |_| {})));
    match import() {
        Err(error) => assert_eq!(error.code, Code::InvalidTranscript, "{error}"),
        Ok(imported) => {
            assert_eq!(import().unwrap().added, 0);
            let state = store.read(|db| db.state(db.lineage(&imported.session_id, "main")?.head().unwrap())).unwrap();
            assert!(Json::parse(&state.json()).is_ok());
        }
    }
}
