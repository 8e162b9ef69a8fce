//! The input is a file, and also the lines of one whose checksum is right. Either nothing of it is stored, or all of it
//! reads back, with no path or link that leaves its folder, and can be exported again.

use std::io::Cursor;

use retread::share::{Admission, FileReader, FileWriter, Sending, receive, send};
use retread::store::Store;
use retread::workspace::{Entry, Files};

pub fn check(input: &[u8]) {
    let mut file = FileWriter::new(Vec::new()).unwrap();
    file.write_lines(input).unwrap();
    for file in [input, &file.finish().unwrap()] {
        let Ok(mut file) = FileReader::open(Cursor::new(file)) else { continue };
        let store = Store::in_memory();
        match receive(&store, Admission::default(), |sink| file.read(sink)) {
            Ok(sessions) => check_stored(&store, &Vec::from_iter(sessions.into_iter().map(|it| it.session_id))),
            Err(_) => assert_eq!(store.read(|db| db.session_count()).unwrap(), 0),
        }
    }
}

fn check_stored(store: &Store, sessions: &[String]) {
    let read_all = store.read(|db| {
        for (_, lineage) in sessions.iter().flat_map(|session| db.outlines(session).unwrap()) {
            for step in db.checkpoints(&lineage, 0..usize::MAX)? {
                db.state(step.id)?;
                let Some(files) = Files::at(db, step.id)? else { continue };
                for (path, entry) in files.tree.entries()? {
                    entry.content(db)?;
                    assert!(path.ancestors().all(|above| files.tree.get(&above).unwrap().unwrap().is_folder()));
                    if let Entry::Link { target } = entry {
                        let climbs = target.split('/').filter(|name| *name == "..").count();
                        assert!(!target.starts_with('/') && climbs <= path.ancestors().count(), "{target}");
                    }
                }
            }
        }
        Ok(())
    });
    read_all.unwrap();
    let sending = Sending { has_files: true, redacts_for: None, is_for_server: false };
    receive(&Store::in_memory(), Admission::default(), |sink| send(store, sessions, sending, sink).map(drop)).unwrap();
}
