-- docs/recording.md describes these.

CREATE TABLE run (
  id INTEGER, written_by TEXT, host TEXT, boot_id TEXT,
  started_real_ns INTEGER, started_monotonic_ns INTEGER, nominal_period_ns INTEGER,
  length_ns INTEGER DEFAULT 0, finished INTEGER DEFAULT 0,
  period_ns INTEGER, nodes INTEGER, gpu_nodes INTEGER, max_targets INTEGER, include INTEGER,
  native INTEGER, no_source INTEGER,
  cpu_budget REAL, paused INTEGER, labels TEXT, rotate_ns INTEGER, keep_ns INTEGER,
  forgotten_ns INTEGER DEFAULT 0,
  ray_withheld INTEGER DEFAULT 0, ray_problem TEXT DEFAULT '');

CREATE TABLE nodes (
  id INTEGER PRIMARY KEY, name TEXT UNIQUE, given_name TEXT, machine TEXT, place INTEGER, host TEXT,
  gpus INTEGER, head INTEGER, sampled INTEGER, paused INTEGER, connected INTEGER, flushed INTEGER,
  turn_ns INTEGER, interruptions INTEGER);

CREATE TABLE agents (
  id INTEGER PRIMARY KEY, node INTEGER REFERENCES nodes, instance INTEGER UNIQUE, boot_id TEXT,
  sequence INTEGER DEFAULT 0,
  samples INTEGER DEFAULT 0, ticks INTEGER DEFAULT 0, late_ticks INTEGER DEFAULT 0,
  stack_reads INTEGER DEFAULT 0, torn_reads INTEGER DEFAULT 0,
  native_reads INTEGER DEFAULT 0, native_misses INTEGER DEFAULT 0,
  events INTEGER DEFAULT 0, dropped_events INTEGER DEFAULT 0, gap_ns INTEGER DEFAULT 0,
  stored_ns INTEGER DEFAULT 0, lost_ns INTEGER DEFAULT 0, lost_batches INTEGER DEFAULT 0,
  longest_period_ns INTEGER DEFAULT 0, slowed_period_ns INTEGER DEFAULT 0, round_trip_ns INTEGER);
CREATE INDEX agents_by_node ON agents (node);

CREATE TABLE notices (agent INTEGER REFERENCES agents, message TEXT, UNIQUE (agent, message));

CREATE TABLE texts (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB);

-- With a pid of 0 it is the version of every process on the node that has no row of its own.
CREATE TABLE sources (
  node INTEGER REFERENCES nodes, path TEXT, pid INTEGER, text INTEGER REFERENCES texts,
  git_commit TEXT, changed INTEGER,
  PRIMARY KEY (path, node, pid)) WITHOUT ROWID;

CREATE TABLE probes (
  agent INTEGER REFERENCES agents, monotonic_ns INTEGER, offset_ns INTEGER, round_trip_ns INTEGER,
  PRIMARY KEY (agent, monotonic_ns)) WITHOUT ROWID;

-- A segment is open, then closed, then stored in a window. Its times are the node's, but for run_start_ns, which
-- is as well as we knew when it arrived.
CREATE TABLE segments (
  id INTEGER PRIMARY KEY AUTOINCREMENT, node INTEGER REFERENCES nodes,
  agent INTEGER REFERENCES agents, number INTEGER, stage TEXT DEFAULT 'open',
  start_ns INTEGER, end_ns INTEGER, period_ns INTEGER, real_offset_ns INTEGER, run_start_ns INTEGER,
  samples INTEGER DEFAULT 0, batch_bytes INTEGER DEFAULT 0, events_since_ns INTEGER DEFAULT 0,
  window_id INTEGER);
CREATE INDEX segments_by_time ON segments (node, run_start_ns);
CREATE INDEX open_segments ON segments (agent) WHERE stage = 'open';

CREATE TABLE batches (id INTEGER PRIMARY KEY, segment INTEGER REFERENCES segments, data BLOB);
CREATE INDEX batches_by_segment ON batches (segment);

CREATE TABLE processes (
  id INTEGER PRIMARY KEY, node INTEGER REFERENCES nodes, agent INTEGER REFERENCES agents,
  boot_id TEXT, pid_namespace INTEGER, pid INTEGER, start_ticks INTEGER,
  role TEXT, title TEXT, python TEXT, command TEXT, labels TEXT, problem TEXT DEFAULT '',
  alive INTEGER DEFAULT 0, listed_until_ns INTEGER DEFAULT 0,
  sampled INTEGER DEFAULT 1, elsewhere INTEGER DEFAULT 0, singled_out INTEGER DEFAULT 0,
  peak_kib INTEGER, limit_kib INTEGER,
  UNIQUE (node, pid, start_ticks, pid_namespace, boot_id));
CREATE INDEX living_processes ON processes (node) WHERE alive;

CREATE TABLE deaths (
  id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, agent INTEGER REFERENCES agents,
  real_ns INTEGER, run_ns INTEGER, cause TEXT, code INTEGER,
  resident_kib INTEGER, limit_kib INTEGER);

CREATE TABLE last_stacks (
  death INTEGER REFERENCES deaths, rank INTEGER, tid INTEGER, thread TEXT, task TEXT, state TEXT,
  stack TEXT,
  PRIMARY KEY (death, rank)) WITHOUT ROWID;

-- Times are real ones, each by the clock of the node that took it; 0 if Ray gave none.
CREATE TABLE ray_tasks (
  id TEXT, attempt INTEGER, name TEXT, state TEXT, error TEXT, job TEXT, worker TEXT, parent TEXT,
  submitted_ns INTEGER, start_ns INTEGER, end_ns INTEGER,
  deserialize_start_ns INTEGER, deserialize_end_ns INTEGER,
  execute_start_ns INTEGER, execute_end_ns INTEGER,
  store_start_ns INTEGER, store_end_ns INTEGER,
  PRIMARY KEY (id, attempt));
