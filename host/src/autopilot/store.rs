//! The queue's SQLite database, inside the repository's git folder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Transaction, TransactionBehavior};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::item::{Item, Spec};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{Recorded, local};
use crate::workspace::Repository;

const VERSION: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE items (id INTEGER PRIMARY KEY AUTOINCREMENT, live INTEGER NOT NULL, item TEXT NOT NULL) STRICT;
    CREATE INDEX live_items ON items (id) WHERE live;
    CREATE TABLE specs (id INTEGER PRIMARY KEY, spec TEXT NOT NULL) STRICT;
    CREATE TABLE settings (id INTEGER PRIMARY KEY, settings TEXT NOT NULL) STRICT;";
const FAILED: &str = "cannot use the queue's database";

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub slots: usize,
    pub paused_since: Option<Timestamp>,
    pub looping: Option<Recorded>,
}

impl Settings {
    pub fn is_looping(&self) -> bool {
        self.looping.and_then(Recorded::alive).is_some()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { slots: 2, paused_since: None, looping: None }
    }
}

pub struct Queue {
    pub folder: PathBuf,
    database: Connection,
}

impl Queue {
    /// The queue of the repository that the current folder is in.
    pub fn here() -> Result<Self> {
        let here = std::env::current_dir().or_refuse("cannot find the current folder")?;
        Self::open(Repository::locate(&here)?.join("launcher"))
    }

    /// Opens a queue that another process has named. It fails if its repository has moved or gone since.
    pub fn reopen(folder: PathBuf) -> Result<Self> {
        check_presence(&folder)?;
        Self::open(folder)
    }

    pub fn check_presence(&self) -> Result<()> {
        check_presence(&self.folder)
    }

    /// Lets only one command at a time merge or clean.
    pub fn lock_finished_items(&self) -> Result<std::fs::File> {
        files::lock(&self.folder.join("finished.lock")).or_fail("cannot lock the queue")
    }

    pub fn open(folder: PathBuf) -> Result<Self> {
        let failed = format_args!("cannot open the queue in {}", folder.display());
        files::create_private_folder(&folder).or_refuse(failed)?;
        let database = Connection::open(folder.join("queue.sqlite")).or_refuse(failed)?;
        database.busy_timeout(Duration::from_secs(60)).or_refuse(failed)?;
        let version =
            || database.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0)).or_refuse(failed);
        if version()? == 0 {
            // A change of journal mode does not wait for another process that is making it too.
            let _alone = files::lock(&folder.join("setup.lock")).or_refuse(failed)?;
            if version()? == 0 {
                let setup =
                    format!("PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;");
                database.execute_batch(&setup).or_refuse(failed)?;
            }
        }
        if version()? > VERSION {
            return Err(Error::refused("this queue was written by a newer launcher").hint("upgrade launcher"));
        }
        Ok(Self { folder, database })
    }

    /// The git folder that all of the repository's worktrees share.
    pub fn repository(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub fn log(&self, id: i64) -> PathBuf {
        self.folder.join(format!("{id}.jsonl"))
    }

    pub fn doorbell(&self) -> PathBuf {
        self.folder.join("loop.sock")
    }

    /// Has the loop make a pass, if one is running.
    pub fn ring(&self) {
        let _ = local::connect(&self.doorbell());
    }

    /// Runs as the only writer. Nothing is kept unless it succeeds.
    pub fn alone<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate).or_fail(FAILED)?;
        let value = change()?;
        transaction.commit().or_fail(FAILED).map(|()| value)
    }

    fn one<T: DeserializeOwned>(&self, query: &str, id: i64) -> Result<Option<T>> {
        let json: Option<String> = self.database.query_row(query, [id], |row| row.get(0)).optional().or_fail(FAILED)?;
        json.map(|json| serde_json::from_str(&json)).transpose().or_fail(FAILED)
    }

    fn write(&self, statement: &str, parameters: impl Params) -> Result<()> {
        self.database.execute(statement, parameters).map(drop).or_fail(FAILED)
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(self.one("SELECT settings FROM settings WHERE id = ?", 1)?.unwrap_or_default())
    }

    pub fn save_settings(&self, settings: &Settings) -> Result<()> {
        self.write("REPLACE INTO settings VALUES (1, ?)", [json(settings)?])
    }

    pub fn change_settings(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        self.alone(|| {
            let mut settings = self.settings()?;
            change(&mut settings);
            self.save_settings(&settings)
        })
    }

    /// Returns the new item's id. Call it inside `alone`.
    pub fn insert(&self, spec: &Spec) -> Result<i64> {
        self.write("INSERT INTO items (live, item) VALUES (0, '{}')", [])?;
        let id = self.database.last_insert_rowid();
        self.write("INSERT INTO specs VALUES (?, ?)", (id, json(spec)?)).map(|()| id)
    }

    pub fn spec(&self, id: i64) -> Result<Spec> {
        self.one("SELECT spec FROM specs WHERE id = ?", id)?.ok_or_else(|| missing(id))
    }

    pub fn item(&self, id: i64) -> Result<Item> {
        Ok(Item { id, ..self.one("SELECT item FROM items WHERE id = ?", id)?.ok_or_else(|| missing(id))? })
    }

    pub fn save(&self, item: &Item) -> Result<()> {
        self.write("UPDATE items SET live = ?, item = ? WHERE id = ?", (item.is_live(), json(item)?, item.id))
    }

    /// Changes an item as it now is, and returns it.
    pub fn change(&self, id: i64, change: impl FnOnce(&mut Item) -> Result<()>) -> Result<Item> {
        self.alone(|| {
            let mut item = self.item(id)?;
            change(&mut item)?;
            self.save(&item).map(|()| item)
        })
    }

    pub fn all(&self) -> Result<Vec<Item>> {
        self.many("SELECT id, item FROM items ORDER BY id")
    }

    /// The items that a pass has to look at, found without reading the others.
    pub fn live(&self) -> Result<Vec<Item>> {
        self.many("SELECT id, item FROM items WHERE live ORDER BY id")
    }

    fn many(&self, query: &str) -> Result<Vec<Item>> {
        let mut statement = self.database.prepare(query).or_fail(FAILED)?;
        let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?))).or_fail(FAILED)?;
        let item = |(id, json): (i64, String)| {
            // One row that cannot be read must not hold up the rest.
            let damaged = |cause| Item {
                state: super::State::Parked,
                reason: Some(format!("its record is damaged: {cause}")),
                ..Item::default()
            };
            Item { id, ..serde_json::from_str(&json).unwrap_or_else(damaged) }
        };
        rows.map(|row| row.map(item).or_fail(FAILED)).collect()
    }
}

fn check_presence(folder: &Path) -> Result<()> {
    if folder.join("queue.sqlite").exists() {
        return Ok(());
    }
    Err(Error::failed(format!("the queue in {} has been moved or deleted", folder.display())))
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).or_fail(FAILED)
}

fn missing(id: i64) -> Error {
    Error::refused(format!("there is no item {id} in this repository's queue")).hint("see `launcher autopilot status`")
}
