-- The tables that format 2 has unchanged from format 1.
CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  session TEXT NOT NULL,
  kind TEXT NOT NULL,
  key TEXT NOT NULL,
  checksum INTEGER NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (session, kind, key)
);

CREATE TABLE blobs (
  id INTEGER PRIMARY KEY,
  hash BLOB NOT NULL UNIQUE,
  data BLOB NOT NULL
);

CREATE TABLE caches (
  key TEXT NOT NULL UNIQUE,
  checksum INTEGER NOT NULL,
  data BLOB NOT NULL
);
