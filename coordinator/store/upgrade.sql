-- From format 1, before windows.sql. All that goes is made again from the batches.
DROP TABLE totals;
DROP TABLE threads;
DROP TABLE tasks;
DROP VIEW labels;
DROP INDEX closed_segments;
ALTER TABLE segments ADD COLUMN window_id INTEGER;
UPDATE segments SET stage = 'closed' WHERE stage = 'sealed';
