-- Adds the recording that is attached as `part`. Its ids move past ours, and its times by move.ns.

UPDATE move SET
  node = (SELECT coalesce(max(id), 0) FROM main.nodes),
  agent = (SELECT coalesce(max(id), 0) FROM main.agents),
  segment = (SELECT coalesce(max(id), 0) FROM main.segments),
  process = (SELECT coalesce(max(id), 0) FROM main.processes),
  window_id = (SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence WHERE name = 'windows'),
  death = (SELECT coalesce(max(id), 0) FROM main.deaths);

UPDATE main.run SET ray_withheld = ray_withheld + (SELECT ray_withheld FROM part.run),
  ray_problem = iif(ray_problem = '', (SELECT ray_problem FROM part.run), ray_problem);

CREATE TEMP TABLE copy AS SELECT * FROM part.nodes;
UPDATE copy SET id = id + move.node, turn_ns = turn_ns + move.ns FROM move;
UPDATE copy SET name = name || '#' || id WHERE name IN (SELECT name FROM main.nodes);
INSERT INTO main.nodes SELECT * FROM copy;
DROP TABLE copy;

CREATE TEMP TABLE copy AS SELECT * FROM part.agents;
-- One agent may have served both runs, and only a live run looks for it by its instance.
UPDATE copy SET id = id + move.agent, node = copy.node + move.node, instance = NULL FROM move;
INSERT INTO main.agents SELECT * FROM copy;
DROP TABLE copy;

INSERT INTO main.notices SELECT n.agent + move.agent, message FROM part.notices n, move;
INSERT OR IGNORE INTO main.notices
  SELECT a.id + move.agent, 'was recorded on another machine, and is placed by the two wall clocks'
  FROM part.agents a, move WHERE (SELECT boot_id FROM part.run) != (SELECT boot_id FROM main.run);

INSERT INTO main.texts (hash, data) SELECT hash, data FROM part.texts WHERE true
  ON CONFLICT (hash) DO UPDATE SET data = join_excerpts(data, excluded.data);
INSERT INTO main.sources
  SELECT s.node + move.node, path, pid, ours.id, git_commit, changed
  FROM part.sources s, move LEFT JOIN part.texts theirs ON theirs.id = s.text
  LEFT JOIN main.texts ours ON ours.hash = theirs.hash;

INSERT INTO main.probes
  SELECT p.agent + move.agent, monotonic_ns, offset_ns + move.ns, round_trip_ns FROM part.probes p, move;

-- Each segment waits for a window, unless merge_windows.sql brings its own.
CREATE TEMP TABLE copy AS SELECT id, node, agent, number, 'closed', start_ns, end_ns, period_ns,
  real_offset_ns, run_start_ns, samples, batch_bytes, events_since_ns, NULL FROM part.segments;
UPDATE copy SET id = id + move.segment, node = copy.node + move.node, agent = copy.agent + move.agent,
  run_start_ns = run_start_ns + move.ns FROM move;
INSERT INTO main.segments SELECT * FROM copy;
DROP TABLE copy;

INSERT INTO main.batches (segment, data)
  SELECT b.segment + move.segment, data FROM part.batches b, move ORDER BY b.id;

CREATE TEMP TABLE copy AS SELECT * FROM part.processes;
UPDATE copy SET id = id + move.process, node = copy.node + move.node, agent = copy.agent + move.agent FROM move;
INSERT INTO main.processes SELECT * FROM copy;
DROP TABLE copy;


INSERT INTO main.deaths
  SELECT id + move.death, d.process + move.process, d.agent + move.agent, real_ns, run_ns + move.ns,
    cause, code, resident_kib, limit_kib FROM part.deaths d, move;
INSERT INTO main.last_stacks
  SELECT s.death + move.death, rank, tid, thread, task, state, stack FROM part.last_stacks s, move;

INSERT OR IGNORE INTO main.ray_tasks SELECT * FROM part.ray_tasks;
