//! Creating, recognising and opening the file, and naming what SQLite reports.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::migration::migrate;
use super::{Durability, FILE_NAME, Reader, Writer};
use crate::{Code, Error, IoContext, Result, bail, error, platform};

/// "rtrd".
const APPLICATION_ID: i32 = 0x7274_7264;
const FORMAT_VERSION: i32 = 2;
const SCHEMA: &str = concat!(include_str!("schema.sql"), include_str!("kept.sql"));
/// With a pause of a millisecond on average, a writer waits about two minutes for its turn.
const BUSY_RETRIES: i32 = 120_000;
const LONG_LOG_PAGES: i64 = 1000;
/// How messages from below refer to the store, until [`locate`] adds its path.
const THE_STORE: &str = "The store";
const IS_DAMAGED: &str = "is damaged: ";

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
        let format = recognise(&sql)?;
        set_durability(&sql, durability)?;
        // Without this, a sync on macOS does not flush the drive.
        sql.pragma_update(None, "fullfsync", true)?;
        // A deleted session may hold secrets, and one large write must not leave a large log.
        sql.execute_batch("PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 16777216")?;
        // The writer thread normally gets there first, after it has answered.
        sql.pragma_update(None, "wal_autocheckpoint", 2 * LONG_LOG_PAGES)?;
        if format < FORMAT_VERSION {
            upgrade(&sql, dir)?;
        }
        Ok(sql)
    });
    sql.map(Some).map_err(|error| locate(error, dir))
}

pub(super) fn open_or_create(dir: Option<&Path>, durability: Durability) -> Result<Connection> {
    let Some(dir) = dir else {
        let sql = Connection::open_in_memory()?;
        sql.execute_batch(SCHEMA)?;
        return Ok(sql);
    };
    loop {
        match open(dir, durability)? {
            Some(sql) => return Ok(sql),
            None => create(dir).map_err(|error| locate(error, dir))?,
        }
    }
}

pub(super) fn set_durability(sql: &Connection, durability: Durability) -> Result<()> {
    Ok(sql.pragma_update(None, "synchronous", if durability == Durability::Full { "FULL" } else { "NORMAL" })?)
}

/// For a store in a read-only folder, where SQLite cannot make the files that it shares a log through.
pub(super) fn open_frozen(dir: &Path) -> Option<Connection> {
    let path = dir.join(FILE_NAME).to_str()?.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let has_log = dir.join(format!("{FILE_NAME}-wal")).metadata().is_ok_and(|log| log.len() > 0);
    let sql = connect(
        Path::new(&format!("file:{path}?immutable=1")),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
    .ok()?;
    (!has_log && recognise(&sql).is_ok()).then_some(sql)
}

/// False once the file has been deleted or replaced, as by an agent's `git clean`. Saves to it would vanish.
pub(super) fn is_current(sql: &Connection) -> bool {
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

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    #[cfg(target_os = "linux")]
    super::locks::install();
    let mut sql = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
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
fn upgrade(sql: &Connection, dir: &Path) -> Result<()> {
    run(sql, BEGIN_WRITE)?;
    commit_after(sql, || {
        if recognise(sql)? < FORMAT_VERSION {
            let salt = dir.canonicalize().cannot("read", dir)?;
            migrate(&mut Writer(Reader { sql, cache: &Default::default() }), salt.as_os_str().as_encoded_bytes())?;
            sql.pragma_update(None, "user_version", FORMAT_VERSION)?;
        }
        Ok(())
    })
}

/// The store's format.
fn recognise(sql: &Connection) -> Result<i32> {
    let pragma = |name| sql.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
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
        known @ 1..=FORMAT_VERSION => Ok(known),
        newer if newer > FORMAT_VERSION => {
            bail!(
                StoreTooNew,
                "{THE_STORE} has format {newer}, and this retread reads {FORMAT_VERSION}",
                hint = "Upgrade retread"
            )
        }
        _ => Err(damaged("its format version is unknown")),
    }
}

/// Builds the file under another name, so that nobody ever opens half a store.
fn create(dir: &Path) -> Result<()> {
    let creation_lock = prepare_folder(dir)?;
    creation_lock.lock().cannot("lock", dir)?;
    let path = dir.join(FILE_NAME);
    if path.exists() {
        return Ok(());
    }
    let unfinished = dir.join(format!("{FILE_NAME}.new"));
    // A log left by a deleted store would be replayed into this one.
    for suffix in ["-wal", "-shm", ".new", ".new-journal", ".new-wal", ".new-shm"] {
        fs::remove_file(dir.join(format!("{FILE_NAME}{suffix}"))).ok();
    }
    platform::private_file().write(true).create_new(true).open(&unfinished).cannot("create", &unfinished)?;
    let sql = connect(&unfinished, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    sql.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {FORMAT_VERSION}; {SCHEMA} COMMIT"
    ))?;
    if sql.pragma_update_and_check(None, "journal_mode", "WAL", |row| row.get::<_, String>(0))? != "wal" {
        bail!(
            Io,
            "{THE_STORE} is on a file system that cannot share memory between processes",
            hint = "Choose a local disk"
        );
    }
    sql.close().map_err(|(_, cause)| cause)?;
    File::options().write(true).open(&unfinished).and_then(|file| file.sync_all()).cannot("sync", &unfinished)?;
    fs::rename(&unfinished, &path).cannot("create", &path)?;
    platform::sync_folder(dir).cannot("sync", dir)
}

/// Transcripts hold secrets, so the folder is private and git ignores it. Returns its `.gitignore`.
fn prepare_folder(dir: &Path) -> Result<File> {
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
pub(super) fn settle_log(sql: &Connection) -> Result<()> {
    let pages = |mode| sql.prepare_cached(mode)?.query_row([], |row| row.get::<_, i64>(1));
    if pages("PRAGMA wal_checkpoint(NOOP)")? >= LONG_LOG_PAGES {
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

pub(super) fn damaged(detail: impl std::fmt::Display) -> Error {
    error!(StoreCorrupt, "{THE_STORE} {IS_DAMAGED}{detail}", hint = "`retread verify` lists what is hurt")
}

/// What a message about damage says beside that there is some.
pub fn damage_in(message: &str) -> &str {
    message.split_once(IS_DAMAGED).map_or(message, |(_, detail)| detail)
}

/// Adds the file's path to a message about the store.
pub(super) fn locate(mut error: Error, dir: &Path) -> Error {
    if let Some(rest) = error.cause.strip_prefix(THE_STORE).filter(|rest| !rest.starts_with(" at ")) {
        error.cause = format!("{THE_STORE} at {}{rest}", dir.join(FILE_NAME).display());
    }
    error
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let is_shared_memory_full =
            cause.sqlite_error().is_some_and(|error| error.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE);
        let (code, problem, hint) = match cause
            .sqlite_error_code()
            .map(|code| if is_shared_memory_full { ErrorCode::DiskFull } else { code })
        {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                (Code::StoreBusy, "stayed locked by another process", "Try again when it has finished")
            }
            Some(ErrorCode::DiskFull) => {
                (Code::DiskFull, "cannot grow: the disk is full", "Free some space and save again")
            }
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
                (Code::ReadOnly, "cannot be opened for writing", "Check that the file and its folder are not read-only")
            }
            Some(ErrorCode::NotADatabase) => {
                (Code::StoreForeign, "is not a retread database, so it was left alone", "Choose another folder")
            }
            Some(ErrorCode::SystemIoFailure | ErrorCode::FileLockingProtocolFailed | ErrorCode::OutOfMemory) => {
                (Code::Io, "could not be read or written", "Check the disk and its free space")
            }
            Some(ErrorCode::TooBig) => (Code::LimitExceeded, "cannot hold a value this large", "Save it in parts"),
            // Our statements fit our schema, so a missing table or a column of the wrong type is damage too.
            _ => return damaged(cause),
        };
        Self::new(code, format!("{THE_STORE} {problem} ({cause})")).with_hint(hint)
    }
}
