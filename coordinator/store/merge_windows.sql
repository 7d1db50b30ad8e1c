-- After merge.sql, for a part that has windows. The coarser ones are made again.
CREATE TEMP TABLE leaves AS SELECT * FROM part.windows WHERE closed AND level = 0;

INSERT INTO main.windows
SELECT id + move.window_id, 0, NULL, 1, id + move.window_id, start_ns + ns, end_ns + ns, events_start_ns + ns,
  events_end_ns + ns, samples, timed_tasks, damaged, shift_ns + ns, agent_shift + agent
FROM leaves, move;

INSERT INTO main.blocks
SELECT NULL, b.window_id + move.window_id, step_ns, b.agent, kind, fields, start_ns, end_ns, row_count,
  data
FROM part.blocks b, move WHERE b.window_id IN (SELECT id FROM leaves) ORDER BY b.id;

UPDATE main.segments AS ours SET stage = 'stored', window_id = theirs.window_id + move.window_id
FROM part.segments theirs, move WHERE ours.id = theirs.id + move.segment AND theirs.stage = 'stored';

INSERT INTO main.thread_sums
SELECT t.window_id + move.window_id, t.process + move.process, tid, name, wall_ns, cpu_ns, starved_ns
FROM part.thread_sums t, move WHERE t.window_id IN (SELECT id FROM leaves);

INSERT INTO main.task_sums
SELECT t.window_id + move.window_id, t.process + move.process, name, wall_ns
FROM part.task_sums t, move WHERE t.window_id IN (SELECT id FROM leaves);

INSERT INTO main.censuses
SELECT NULL, c.process + move.process, run_ns + move.ns, private_bytes, data FROM part.censuses c, move;

DROP TABLE leaves;
