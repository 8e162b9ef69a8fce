//! Creating, recognising and opening the file.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags, ffi};

use super::failures::{THE_STORE, cannot_open, damaged, locate};
use super::migration::migrate;
use super::{Durability, FILE_NAME, Home, Reader, Writer};
use crate::{Error, IoContext, Result, bail, platform};

/// "rtrd".
const APPLICATION_ID: i32 = 0x7274_7264;
pub(super) const FORMAT_VERSION: i32 = 2;
/// In place of its format, marks a format 1 store that was copied to another folder.
pub(super) const COPIED_OUT: i32 = 1001;
pub(super) const SCHEMA: &str = concat!(include_str!("kept.sql"), include_str!("schema.sql"));
/// With a pause of a millisecond on average, a writer waits about two minutes for its turn.
const BUSY_RETRIES: i32 = 120_000;
pub(super) const LONG_LOG_PAGES: i64 = 1000;

/// Takes the write lock up front: upgrading a read fails at once if someone wrote meanwhile.
pub(super) const BEGIN_WRITE: &str = "BEGIN IMMEDIATE";

thread_local! {
    static IS_PATIENT: Cell<bool> = const { Cell::new(true) };
}

/// `None` if there is no store in `dir`.
pub(super) fn open(dir: &Path, durability: Durability) -> Result<Option<Connection>> {
    let path = dir.join(FILE_NAME);
    if !path.try_exists().cannot("read", &path)? {
        return Ok(None);
    }
    let sql = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE).and_then(|sql| {
        let format = recognise(&sql, &path)?;
        set_durability(&sql, durability)?;
        // Without this, a sync on macOS does not flush the drive.
        sql.pragma_update(None, "fullfsync", true)?;
        // A deleted session may hold secrets, and one large write must not leave a large log.
        sql.execute_batch("PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 16777216")?;
        // The writer thread normally gets there first, after it has answered.
        sql.pragma_update(None, "wal_autocheckpoint", 2 * LONG_LOG_PAGES)?;
        if format != FORMAT_VERSION {
            upgrade(&sql, dir)?;
        }
        Ok(sql)
    });
    sql.map(Some).map_err(|error| locate(error, dir))
}

pub(super) fn open_or_create(home: Option<&Home>, durability: Durability) -> Result<Connection> {
    let Some(home) = home else {
        let sql = Connection::open_in_memory()?;
        sql.execute_batch(SCHEMA)?;
        return Ok(sql);
    };
    loop {
        let dir = home.dir();
        match open(dir, durability)? {
            Some(sql) => return Ok(sql),
            None => create(dir, home).map_err(|error| locate(error, dir))?,
        }
    }
}

pub(super) fn set_durability(sql: &Connection, durability: Durability) -> Result<()> {
    Ok(sql.pragma_update(None, "synchronous", if durability == Durability::Full { "FULL" } else { "NORMAL" })?)
}

/// For a store that cannot be written. In a read-only folder SQLite cannot make the files that it shares a log through.
pub(super) fn open_frozen(dir: &Path) -> Option<Connection> {
    let file = dir.join(FILE_NAME);
    let path = file.to_str()?.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let has_log = dir.join(format!("{FILE_NAME}-wal")).metadata().is_ok_and(|log| log.len() > 0);
    let uri = format!("file:{path}?immutable={}", u8::from(!has_log));
    let sql = connect(Path::new(&uri), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI).ok()?;
    if recognise(&sql, &file).ok()? == FORMAT_VERSION { Some(sql) } else { temporary_copy(&sql, dir).ok() }
}

/// The store in `dir`, in today's format, in a file without a name.
pub(super) fn temporary_copy(source: &Connection, dir: &Path) -> Result<Connection> {
    let mut copy = connect(Path::new(""), OpenFlags::default())?;
    copy_pages(source, &mut copy)?;
    upgrade(&copy, dir).map(|()| copy)
}

pub(super) fn copy_pages(source: &Connection, copy: &mut Connection) -> Result<()> {
    match Backup::new(source, copy)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => bail!(StoreBusy, "{THE_STORE} stayed locked by another process", hint = "Try again when it has finished"),
    }
}

/// False once the file has been deleted or replaced, as by an agent's `git clean`. Saves to it would vanish.
pub(super) fn is_current(sql: &Connection) -> bool {
    if sql.path().is_none_or(str::is_empty) {
        return true;
    }
    let mut has_moved: std::ffi::c_int = 0;
    // SAFETY: the handle is open, and this control writes one `int`.
    unsafe {
        ffi::sqlite3_file_control(
            sql.handle(),
            std::ptr::null(),
            ffi::SQLITE_FCNTL_HAS_MOVED,
            (&raw mut has_moved).cast(),
        )
    };
    has_moved == 0
}

pub(super) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    #[cfg(unix)]
    super::locks::install();
    let mut sql = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        .map_err(|cause| cannot_open(cause, path))?;
    sql.set_prepared_statement_cache_capacity(96);
    sql.busy_handler(Some(wait_for_turn))?;
    Ok(sql)
}

/// SQLite's own handler backs off to 100 ms, which starves a writer beside busy ones.
fn wait_for_turn(retries: i32) -> bool {
    let will_wait = retries < BUSY_RETRIES && IS_PATIENT.get();
    if will_wait {
        std::thread::sleep(Duration::from_micros(fastrand::u64(100..1900)));
    }
    will_wait
}

/// Fails at once where it would wait for a lock.
pub(super) fn impatiently<T>(attempt: impl FnOnce() -> T) -> T {
    IS_PATIENT.set(false);
    let outcome = attempt();
    IS_PATIENT.set(true);
    outcome
}

/// Migrates in one transaction, so a kill leaves the old format or the new one.
pub(super) fn upgrade(sql: &Connection, dir: &Path) -> Result<()> {
    let is_due = || Ok::<_, Error>(recognise(sql, &dir.join(FILE_NAME))? != FORMAT_VERSION);
    run(sql, BEGIN_WRITE)?;
    commit_after(sql, || {
        if is_due()? {
            let salt = dunce::canonicalize(dir).cannot("read", dir)?;
            migrate(sql, &mut Writer(Reader { sql, cache: &Default::default() }), salt.as_os_str().as_encoded_bytes())?;
            sql.pragma_update(None, "user_version", FORMAT_VERSION)?;
            // The old tables' pages. Each step of the statement frees one.
            sql.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        }
        Ok(())
    })
}

/// The store's format, or [`COPIED_OUT`].
pub(super) fn recognise(sql: &Connection, path: &Path) -> Result<i32> {
    // The first read opens the log.
    let pragma =
        |name| sql.pragma_query_value(None, name, |row| row.get::<_, i32>(0)).map_err(|cause| cannot_open(cause, path));
    if pragma("page_count")? == 0 {
        return Err(damaged("its file is empty"));
    }
    if pragma("application_id")? != APPLICATION_ID {
        bail!(
            StoreForeign,
            "{THE_STORE} is another program's database, so it was left alone",
            hint = "Choose another folder"
        );
    }
    match pragma("user_version")? {
        known @ (1..=FORMAT_VERSION | COPIED_OUT) => Ok(known),
        newer if newer > FORMAT_VERSION => Err(too_new(newer.into())),
        _ => Err(damaged("its format version is unknown")),
    }
}

pub(super) fn too_new(format: i64) -> Error {
    crate::error!(
        StoreTooNew,
        "{THE_STORE} has format {format}, and this retread reads {FORMAT_VERSION}",
        hint = "Upgrade retread"
    )
}

fn create(dir: &Path, home: &Home) -> Result<()> {
    let Some(new) = Unfinished::begin(dir)? else { return Ok(()) };
    new.sql.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {FORMAT_VERSION}; {SCHEMA} COMMIT"
    ))?;
    (home.furnish)(dir)?;
    new.finish(|| Ok(()))
}

/// A store's file under another name, so that nobody ever opens half a store.
pub(super) struct Unfinished {
    pub sql: Connection,
    file: tempfile::TempPath,
    dir: PathBuf,
    _creation_lock: File,
}

impl Unfinished {
    /// `None` if the folder has a store by the time that it is this caller's turn.
    pub fn begin(dir: &Path) -> Result<Option<Self>> {
        let creation_lock = prepare_folder(dir)?;
        creation_lock.lock().cannot("lock", dir)?;
        if super::is_in(dir) {
            return Ok(None);
        }
        // A log left by a deleted store would be replayed into this one.
        for suffix in ["-wal", "-shm", ".new", ".new-journal", ".new-wal", ".new-shm"] {
            fs::remove_file(dir.join(format!("{FILE_NAME}{suffix}"))).ok();
        }
        let path = dir.join(format!("{FILE_NAME}.new"));
        platform::private_file().write(true).create_new(true).open(&path).cannot("create", &path)?;
        let file = tempfile::TempPath::try_from_path(&path).cannot("create", &path)?;
        let sql = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        sql.pragma_update(None, "synchronous", "OFF")?;
        Ok(Some(Self { sql, file, dir: dir.into(), _creation_lock: creation_lock }))
    }

    /// `once_synced` runs just before the file gets its name.
    pub fn finish(self, once_synced: impl FnOnce() -> Result<()>) -> Result<()> {
        let Self { sql, file, dir, _creation_lock } = self;
        if sql.pragma_update_and_check(None, "journal_mode", "WAL", |row| row.get::<_, String>(0))? != "wal" {
            let hint = "Choose a local disk";
            bail!(Io, "{THE_STORE} is on a file system that cannot share memory between processes", hint = "{hint}");
        }
        // Closing would hide a failure to empty the log, and the log is not renamed.
        sql.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        sql.close().map_err(|(_, cause)| cause)?;
        File::options().write(true).open(&file).and_then(|file| file.sync_all()).cannot("sync", &file)?;
        once_synced()?;
        let path = dir.join(FILE_NAME);
        file.persist(&path).map_err(|failed| failed.error).cannot("create", &path)?;
        platform::sync_folder(&dir).cannot("sync", &dir)
    }
}

/// Transcripts hold secrets, so the folder is private and git ignores it. Returns its `.gitignore`.
pub(super) fn prepare_folder(dir: &Path) -> Result<File> {
    fs::create_dir_all(dir).cannot("create", dir)?;
    let ignore_path = dir.join(".gitignore");
    // A folder that holds the user's own files keeps its mode, and those files stay visible to git.
    let is_ours =
        fs::read_dir(dir).cannot("read", dir)?.all(|entry| entry.is_ok_and(|entry| entry.path() == ignore_path));
    if is_ours {
        platform::make_folder_private(dir).cannot("change the mode of", dir)?;
    }
    match platform::private_file().write(true).create_new(true).open(&ignore_path) {
        Ok(mut file) => {
            let rules = if is_ours { "*\n".to_owned() } else { format!("/{FILE_NAME}*\n") };
            let written = file.write_all(rules.as_bytes()).inspect_err(|_| _ = fs::remove_file(&ignore_path));
            written.cannot("write", &ignore_path).map(|()| file)
        }
        Err(_) if ignore_path.exists() => File::open(&ignore_path).cannot("read", &ignore_path),
        Err(cause) => Err(Error::io("create", &ignore_path, &cause)),
    }
}

/// Ends the open transaction: it commits if `work` succeeds.
pub(super) fn commit_after<T>(sql: &Connection, work: impl FnOnce() -> Result<T>) -> Result<T> {
    roll_back_after(sql, || work().and_then(|value| run(sql, "COMMIT").map(|()| value)))
}

/// Ends the open transaction, unless `work` did.
pub(super) fn roll_back_after<T>(sql: &Connection, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = crate::contain_panic(work);
    if !sql.is_autocommit() {
        run(sql, "ROLLBACK").ok();
    }
    outcome
}

pub(super) fn run(sql: &Connection, statement: &str) -> Result<()> {
    sql.prepare_cached(statement)?.execute([])?;
    Ok(())
}

/// Moves a long write-ahead log into the file, as far as readers allow, so that it can be reused.
pub(super) fn settle_log(sql: &Connection, long_from_pages: i64) -> Result<()> {
    let pages = |mode| sql.prepare_cached(mode)?.query_row([], |row| row.get::<_, i64>(1));
    if pages("PRAGMA wal_checkpoint(NOOP)")? >= long_from_pages {
        pages("PRAGMA wal_checkpoint(PASSIVE)")?;
    }
    Ok(())
}

/// Moves the write-ahead log into the file, unless another process is using it. Nothing depends on success.
pub(super) fn empty_log(sql: &Connection) {
    // Truncating keeps writers out, so the copying is done before.
    for checkpoint in ["PRAGMA wal_checkpoint(PASSIVE)", "PRAGMA wal_checkpoint(TRUNCATE)"] {
        impatiently(|| sql.query_row(checkpoint, [], |_| Ok(()))).ok();
    }
}
