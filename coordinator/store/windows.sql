-- A window at level 0 holds whole segments. One above it has only rollups, of its children. Its
-- parent is null while it waits for one, and 0 if it will get none. A merge moves a window by its
-- shifts, which leaves its blocks as they are.
CREATE TABLE windows (
  id INTEGER PRIMARY KEY AUTOINCREMENT, level INTEGER, parent INTEGER, closed INTEGER DEFAULT 0,
  first_leaf INTEGER, -- in this order, each agent's segments come in order of time
  start_ns INTEGER, end_ns INTEGER, events_start_ns INTEGER, events_end_ns INTEGER,
  samples INTEGER, timed_tasks INTEGER, damaged INTEGER,
  shift_ns INTEGER DEFAULT 0, agent_shift INTEGER DEFAULT 0);
CREATE INDEX windows_by_parent ON windows (parent);

CREATE TABLE blocks (
  id INTEGER PRIMARY KEY, window_id INTEGER REFERENCES windows, step_ns INTEGER, agent INTEGER,
  kind INTEGER, fields INTEGER, start_ns INTEGER, end_ns INTEGER, row_count INTEGER, data BLOB);
CREATE INDEX blocks_by_window
  ON blocks (window_id, step_ns, agent, id, kind, fields, start_ns, end_ns, row_count);

CREATE INDEX waiting_segments ON segments (run_start_ns) WHERE stage != 'stored';
CREATE INDEX segments_by_window ON segments (window_id);

CREATE TABLE thread_sums (
  window_id INTEGER REFERENCES windows, process INTEGER REFERENCES processes, tid INTEGER, name TEXT,
  wall_ns INTEGER, cpu_ns INTEGER, starved_ns INTEGER,
  PRIMARY KEY (window_id, process, tid)) WITHOUT ROWID;
CREATE VIEW threads AS SELECT process, tid, name, wall_ns, cpu_ns, starved_ns FROM (
  SELECT process, tid, name, max(window_id), sum(wall_ns) AS wall_ns, sum(cpu_ns) AS cpu_ns,
    sum(starved_ns) AS starved_ns
  FROM thread_sums GROUP BY process, tid);

CREATE TABLE task_sums (
  window_id INTEGER REFERENCES windows, process INTEGER REFERENCES processes, name TEXT,
  wall_ns INTEGER,
  PRIMARY KEY (window_id, process, name)) WITHOUT ROWID;
CREATE VIEW tasks AS SELECT process, name, sum(wall_ns) AS wall_ns FROM task_sums GROUP BY process, name;

CREATE INDEX ray_tasks_by_time ON ray_tasks (start_ns);

-- The data is a Census of link.proto, compressed with zstd.
CREATE TABLE censuses (
  id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, run_ns INTEGER,
  private_bytes INTEGER, data BLOB);

-- Without the hidden ones.
CREATE VIEW labels (process, key, value) AS
  WITH RECURSIVE split (process, pair, rest) AS (
    SELECT id, '', labels FROM processes
    UNION ALL
    SELECT process, substr(rest, 1, instr(rest, char(31)) - 1), substr(rest, instr(rest, char(31)) + 1)
      FROM split WHERE instr(rest, char(31)))
  SELECT process, substr(pair, 1, instr(pair, '=') - 1), substr(pair, instr(pair, '=') + 1)
    FROM split WHERE pair != '' AND pair NOT LIKE '.%';
