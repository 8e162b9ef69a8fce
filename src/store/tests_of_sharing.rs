//! Forks, superseded branches, shared manifests and deltas, against a model that shares nothing.

use std::collections::{BTreeMap, HashSet};

use blake3::Hash;
use fastrand::Rng;

use super::sql::{Param, params};
use super::*;
use crate::maintenance::verify;
use crate::time::Time;
use crate::value::Value;

type Files = BTreeMap<String, Vec<u8>>;

/// A step as it should read.
#[derive(Clone)]
struct Expected {
    log: Vec<u32>,
    files: Option<Files>,
}

struct World {
    store: Store,
    random: Rng,
    /// By session and branch.
    lines: BTreeMap<(String, String), Vec<Expected>>,
    workspace: Files,
    made: usize,
}

fn edited(random: &mut Rng, old: &[u8]) -> Vec<u8> {
    let mut new = old.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=new.len());
        let end = (at + random.usize(..200)).min(new.len());
        let inserted: Vec<u8> = match random.bool() {
            true => std::iter::repeat_with(|| random.u8(..)).take(60).collect(),
            false => new[random.usize(..=at)..at].iter().take(300).copied().collect(),
        };
        new.splice(at..end, inserted);
    }
    new
}

fn noise(random: &mut Rng, length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}

fn put(tx: &mut Writer, content: &[u8], previous: Option<&[u8]>) -> Result<Hash> {
    let hash = blake3::hash(content);
    if let Some(blob) = tx.pack_blob(hash, content, previous.map(blake3::hash))? {
        tx.put_blob(&blob)?;
    }
    Ok(hash)
}

fn manifest(files: &Files) -> Value {
    let entries = files.iter().map(|(name, content)| (name, format!("644 {}", blake3::hash(content))));
    Value::of(&entries.collect::<BTreeMap<_, _>>())
}

fn count(store: &Store, table: &str) -> i64 {
    store.read(|db| db.sql.numbers(&format!("SELECT count(*) FROM {table}"), &[])).unwrap()[0]
}

impl World {
    fn any_step(&mut self) -> Option<((String, String), usize)> {
        let (key, steps) = self.random.choice(&self.lines)?;
        Some((key.clone(), self.random.usize(..steps.len())))
    }

    fn snapshot(&mut self, tx: &mut Writer, session: &str) -> Result<SnapshotId> {
        let name = self.random.choice(self.workspace.keys()).unwrap().clone();
        let before = self.workspace.clone();
        let new =
            if self.random.bool() { edited(&mut self.random, &before[&name]) } else { noise(&mut self.random, 3000) };
        self.workspace.insert(name, new);
        for (name, content) in &self.workspace {
            put(tx, content, Some(&before[name]))?;
        }
        tx.save_snapshot(session, manifest(&self.workspace))
    }

    fn append(&mut self, tx: &mut Writer, key: &(String, String)) -> Result<()> {
        let steps = self.lines.entry(key.clone()).or_default();
        let mut next = steps.last().cloned().unwrap_or(Expected { log: Vec::new(), files: None });
        let is_first = steps.is_empty();
        let mut step = Step::now(Meta::new("STEP"));
        if self.random.bool() {
            // Now and then it is another session's snapshot, as a subagent's is its parent's.
            let taker = if self.random.u8(..4) == 0 { self.random.choice(self.lines.keys()).unwrap() } else { key };
            step.files = Some(self.snapshot(tx, &taker.0.clone())?);
            next.files = Some(self.workspace.clone());
        }
        let number = self.random.u32(..);
        next.log.push(number);
        let mut tip = tx.tip(&key.0, &key.1, Time::now())?;
        if is_first || self.random.bool() {
            tx.append(&mut tip, step, Value::of(&next.log).into())?;
        } else {
            let patch = format!("[[[],{},0,{number}{}]]", next.log.len() - 1, " ".repeat(self.random.usize(..9000)));
            tx.append_patch(&mut tip, step, patch, 11 * next.log.len())?;
        }
        self.lines.get_mut(key).unwrap().push(next);
        Ok(())
    }

    fn act(&mut self, tx: &mut Writer) -> Result<()> {
        self.made += 1;
        let new_session = (format!("s{}", self.made), MAIN.to_owned());
        let Some((key, index)) = self.any_step() else { return self.append(tx, &new_session) };
        let (id, shared) = (tx.lineage(&key.0, &key.1)?.id_at(index).unwrap(), self.lines[&key][..=index].to_vec());
        match self.random.u8(..20) {
            0..2 => self.append(tx, &new_session)?,
            2..4 => {
                tx.fork_session(&new_session.0, id, Time::now())?;
                self.lines.insert(new_session, shared);
            }
            4 => {
                let name = format!("b{}", self.made);
                tx.create_branch(&name, id, &key.1, Origin::User)?;
                self.lines.insert((key.0, name), shared);
            }
            5 => {
                assert_eq!(tx.supersede(&key.0, &key.1, id)?.head(), Some(id));
                self.lines.insert(key, shared);
            }
            6 if key.1 != MAIN => {
                tx.delete_branch(&key.0, &key.1)?;
                self.lines.remove(&key);
            }
            7..9 => {
                assert!(tx.delete_session(&key.0)? && tx.was_removed(&key.0)?);
                assert_eq!(tx.state(id).unwrap_err().code, Code::NotFound);
                self.lines.retain(|(session, _), _| *session != key.0);
            }
            _ => self.append(tx, &key)?,
        }
        Ok(())
    }

    fn check(&self, db: &Reader) -> Result<()> {
        let sessions: HashSet<_> = db.sessions()?.iter().map(|session| session.session_id.to_string()).collect();
        assert_eq!(sessions, self.lines.keys().map(|(session, _)| session.clone()).collect());
        for ((session, branch), expected) in &self.lines {
            let lineage = db.lineage(session, branch)?;
            let listed = db.checkpoints(&lineage, 0..usize::MAX)?;
            assert_eq!(listed.len(), expected.len());
            if branch == MAIN {
                let main = db.branches(session)?.remove(0);
                assert_eq!((&*main.name, main.fork, db.own_length(&main)?), (MAIN, None, expected.len()));
            }
            for (index, (checkpoint, expected)) in listed.iter().zip(expected).enumerate() {
                let parent = index.checked_sub(1).map(|before| listed[before].id);
                assert_eq!((&*checkpoint.session_id, checkpoint.parent_id), (&**session, parent));
                assert_eq!(db.checkpoint(checkpoint.id.to_string().parse()?)?.session_id, checkpoint.session_id);
                assert_eq!(db.state(checkpoint.id)?, Value::of(&expected.log));
                let files = checkpoint.files.map(|files| db.state(files.0)).transpose()?;
                assert_eq!(files, expected.files.as_ref().map(manifest));
                for content in expected.files.iter().flat_map(Files::values) {
                    assert_eq!(db.blob(&blake3::hash(content))?, *content);
                }
            }
        }
        Ok(())
    }
}

#[test]
fn any_mix_of_forks_and_removals_leaves_the_rest_whole_and_at_last_nothing() {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let workspace = (0..6).map(|name| (format!("f{name}"), noise(&mut random, 3000))).collect();
        let mut world = World { store: Store::in_memory(), random, lines: BTreeMap::new(), workspace, made: 0 };
        let store = world.store.clone();
        for turn in 1..=120 {
            store.write(|tx| world.act(tx)).unwrap();
            if world.random.u8(..3) > 0 {
                store.reclaim().unwrap();
            }
            if turn % 20 == 0 {
                *store.0.cache.lock() = cache::Cache::default();
                store.read(|db| world.check(db)).unwrap();
                let verified = verify(&store).unwrap();
                assert!(verified.ok, "seed {seed}: {verified:?}");
            }
        }
        assert_eq!(store.delete_stray_blobs().unwrap(), 0);
        while let Some(((session, _), _)) = world.any_step() {
            store.write(|tx| tx.delete_session(&session)).unwrap();
            store.reclaim().unwrap();
            world.lines.retain(|(other, _), _| *other != session);
            store.read(|db| world.check(db)).unwrap();
        }
        let tables = ["branches", "checkpoints", "holds", "uses", "blobs", "deltas"];
        assert_eq!(tables.map(|table| count(&store, table)), [0; 6], "seed {seed}");
    }
}

#[test]
fn a_removed_session_takes_the_contents_that_only_it_had() {
    let (store, mut random) = (Store::in_memory(), Rng::with_seed(1));
    let mut files: Files = (0..9).map(|name| (format!("f{name}"), noise(&mut random, 100))).collect();
    for session in ["first", "second", "third"] {
        files.insert("secret".into(), session.into());
        let save = |tx: &mut Writer| {
            files.values().try_for_each(|content| put(tx, content, None).map(drop))?;
            let files = Some(tx.save_snapshot(session, manifest(&files))?);
            tx.save(session, MAIN, Step { files, ..Step::now(Meta::new("STEP")) }, Value::null())
        };
        store.write(save).unwrap();
    }
    assert_eq!(count(&store, "uses"), 12);
    for session in ["second", "first"] {
        store.write(|tx| tx.delete_session(session)).unwrap();
        assert_eq!(store.reclaim().unwrap(), 1);
        assert!(!store.read(|db| db.has_blob(&blake3::hash(session.as_bytes()))).unwrap());
    }
    assert_eq!(count(&store, "blobs"), 10);
}

#[test]
fn every_version_of_a_file_comes_back_from_its_deltas() {
    let (store, mut random) = (Store::in_memory(), Rng::with_seed(2));
    let mut versions = vec![noise(&mut random, 40_000)];
    store.write(|tx| put(tx, &versions[0], None)).unwrap();
    for older in 0..200 {
        versions.push(edited(&mut random, &versions[older]));
        store.write(|tx| put(tx, &versions[older + 1], Some(&versions[older]))).unwrap();
    }
    for version in &versions {
        assert_eq!(store.read(|db| db.blob(&blake3::hash(version))).unwrap(), *version);
    }
    assert!((2..8).contains(&(count(&store, "blobs") - count(&store, "deltas"))));
    assert!(count(&store, "blobs WHERE length(data) BETWEEN 1000 AND 30000") == 0);
}

#[test]
fn a_flipped_bit_in_a_delta_or_its_link_is_never_read_as_content() {
    let (store, mut random) = (Store::in_memory(), Rng::with_seed(3));
    let old = noise(&mut random, 9000);
    let new = edited(&mut random, &old);
    let hash = store.write(|tx| put(tx, &old, None).and_then(|_| put(tx, &new, Some(&old)))).unwrap();
    let stored: Vec<u8> = store
        .read(|db| Ok(db.sql.file().unwrap().query_row("SELECT data FROM blobs WHERE id = 2", [], |row| row.get(0))?))
        .unwrap();
    let read = || store.read(|db| db.blob(&hash)).map_err(|error| error.code);
    for bit in 0..stored.len() * 8 {
        let mut hurt = stored.clone();
        hurt[bit / 8] ^= 1 << (bit % 8);
        store.write(|tx| tx.sql.run("UPDATE blobs SET data = ?1 WHERE id = 2", params![hurt])).unwrap();
        assert!(read() == Err(Code::StoreCorrupt) || read() == Ok(new.clone()), "bit {bit}");
    }
    store.write(|tx| tx.sql.run("UPDATE blobs SET data = ?1 WHERE id = 2", params![&stored])).unwrap();
    store.write(|tx| tx.sql.run("UPDATE deltas SET base = 2", &[])).unwrap();
    assert_eq!(read(), Err(Code::StoreCorrupt));
}
