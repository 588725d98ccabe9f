-- The triggers have rolled up ninety days in one statement, which leaves the rows in no order.
-- An archiver writes them as time goes by, so put them in that order.

CREATE INDEX in_time_order ON taskwire.usage_seconds (start);
CLUSTER taskwire.usage_seconds USING in_time_order;
DROP INDEX taskwire.in_time_order;

CREATE INDEX in_time_order ON taskwire.usage_hours (start);
CLUSTER taskwire.usage_hours USING in_time_order;
DROP INDEX taskwire.in_time_order;

CREATE INDEX in_time_order ON taskwire.usage_days (start);
CLUSTER taskwire.usage_days USING in_time_order;
DROP INDEX taskwire.in_time_order;

CREATE INDEX in_time_order ON taskwire.task_usage (ended_at);
CLUSTER taskwire.task_usage USING in_time_order;
DROP INDEX taskwire.in_time_order;
