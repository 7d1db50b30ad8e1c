-- What a continuous store has beyond a run. With these, a reader touches only the rows of its job or
-- its time, however many months are kept.

-- While a job runs, its end is the greatest integer. `key` is its framework's or scheduler's name for
-- it, or empty. `review` is JSON.
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, command TEXT, key TEXT,
  start_ns INTEGER, end_ns INTEGER, review_due_ns INTEGER, review TEXT DEFAULT '{}');
CREATE INDEX jobs_by_end ON jobs (end_ns);
CREATE INDEX jobs_to_review ON jobs (review_due_ns) WHERE review_due_ns;

-- `key` is what the process's own labels said when it was assigned.
CREATE TABLE job_members (process INTEGER PRIMARY KEY, job INTEGER, node INTEGER, key TEXT);
CREATE INDEX members_by_job ON job_members (job, node);

-- The nodes whose processes from this id on are new or have new labels.
CREATE TABLE unassigned (node INTEGER PRIMARY KEY, process INTEGER);
INSERT INTO unassigned SELECT node, min(id) FROM processes GROUP BY node;
CREATE TRIGGER new_process AFTER INSERT ON processes BEGIN
  INSERT INTO unassigned SELECT new.node, new.id
    WHERE NOT EXISTS (SELECT 1 FROM unassigned WHERE node = new.node);
END;
CREATE TRIGGER new_labels AFTER UPDATE OF labels ON processes WHEN new.labels != old.labels BEGIN
  INSERT INTO unassigned SELECT new.node, (SELECT max(id) + 1 FROM processes)
    WHERE NOT EXISTS (SELECT 1 FROM unassigned WHERE node = new.node);
END;

-- When a node joined, and when it was last connected if it is not now.
CREATE TABLE node_times (node INTEGER PRIMARY KEY, first_ns INTEGER, last_ns INTEGER);
INSERT INTO node_times SELECT nodes.id, 0, length_ns FROM nodes, run;
CREATE TRIGGER new_node AFTER INSERT ON nodes BEGIN
  INSERT OR REPLACE INTO node_times SELECT new.id, length_ns, length_ns FROM run;
END;
CREATE TRIGGER node_leaves AFTER UPDATE OF connected ON nodes WHEN old.connected AND NOT new.connected BEGIN
  UPDATE node_times SET last_ns = (SELECT length_ns FROM run) WHERE node = new.id;
END;

-- What an agent's counts say of its whole life, by when it became known.
CREATE TABLE incidents (
  node INTEGER, run_ns INTEGER, lost_ns INTEGER DEFAULT 0, lost_batches INTEGER DEFAULT 0,
  gap_ns INTEGER DEFAULT 0, dropped_events INTEGER DEFAULT 0, slowed_period_ns INTEGER DEFAULT 0,
  interruptions INTEGER DEFAULT 0, message TEXT);
CREATE INDEX incidents_by_node ON incidents (node, run_ns);
CREATE INDEX incidents_by_time ON incidents (run_ns);
CREATE TRIGGER loss AFTER UPDATE OF lost_batches, gap_ns, dropped_events, slowed_period_ns ON agents
  WHEN new.lost_batches > old.lost_batches OR new.gap_ns > old.gap_ns
    OR new.dropped_events > old.dropped_events OR new.slowed_period_ns > old.slowed_period_ns BEGIN
  INSERT INTO incidents SELECT new.node, length_ns, new.lost_ns - old.lost_ns,
    new.lost_batches - old.lost_batches, new.gap_ns - old.gap_ns, new.dropped_events - old.dropped_events,
    iif(new.slowed_period_ns > old.slowed_period_ns, new.slowed_period_ns, 0), 0, NULL FROM run;
END;
CREATE TRIGGER interruption AFTER UPDATE OF interruptions ON nodes WHEN new.interruptions > old.interruptions BEGIN
  INSERT INTO incidents (node, run_ns, interruptions) SELECT new.id, length_ns, 1 FROM run;
END;
-- One that is repeated counts every quarter of an hour.
CREATE TRIGGER notice AFTER INSERT ON notices BEGIN
  INSERT INTO incidents (node, run_ns, message)
    SELECT node, length_ns, new.message FROM agents, run WHERE agents.id = new.agent
      AND NOT EXISTS (SELECT 1 FROM incidents WHERE incidents.node = agents.node
        AND run_ns > length_ns - 900e9 AND message = new.message);
END;

-- Moments whose samples are kept: deaths and the starts of hangs.
CREATE TABLE pins (run_ns INTEGER PRIMARY KEY);
CREATE TABLE window_sizes (window_id INTEGER PRIMARY KEY, level INTEGER, bytes INTEGER);

CREATE INDEX windows_by_level ON windows (level, first_leaf);
CREATE INDEX deaths_by_time ON deaths (run_ns);
CREATE INDEX censuses_by_time ON censuses (run_ns);
