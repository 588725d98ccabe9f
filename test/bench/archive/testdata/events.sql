-- $EVENTS events, as the default retention leaves them: trouble for ninety days, and routine ones for a week.

CREATE SEQUENCE place CACHE 10000;
SELECT taskwire.add_event_days(ARRAY(SELECT now() - interval '1 day' * d + interval '1 minute' FROM generate_series(0, 7) d));

-- Every node is added, and one in ten is lost for a while.
INSERT INTO taskwire.event_log (id, tier, stream, stream_seq, stored_at, type, subject, cluster, name, object_uid, time, data)
SELECT md5(uid || verb), 'trouble', 'bench', nextval('place'), now(), 'taskwire.node.' || verb, name, cluster, name, uid, created_at + after,
    jsonb_strip_nulls(jsonb_build_object('cluster', cluster, 'node', node, 'cause', trouble))
FROM taskwire.node_records, (VALUES ('added', interval '0', NULL), ('ready', '60 days', NULL),
    ('notready', '59 days', '{"code": "node_lost", "fault": "infrastructure", "summary": "The node stopped answering."}'::jsonb)) story (verb, after, trouble)
WHERE verb = 'added' OR name LIKE '%7';

-- Each failed pod has its failure, and the first of each task its last lines.
INSERT INTO taskwire.event_log (id, tier, stream, stream_seq, stored_at, type, subject, cluster, namespace, name, task_id, object_uid, time, data)
SELECT md5(uid || type), 'trouble', 'bench', nextval('place'), now(), type, namespace || '/' || name, cluster, namespace, name, task_id, uid, finished_at, data
FROM taskwire.pod_records, (VALUES ('taskwire.pod.failed', sample('pod.failed')), ('taskwire.log.captured', jsonb_build_object('log', jsonb_build_object(
    'container', 'trainer', 'lines', array_fill('step 18200 | loss 2.0113 | lr 2.9e-04 | 41,203 tokens/s'::text, ARRAY[50]))))) story (type, data)
WHERE state = 'failed' AND (rank = 0 OR type = 'taskwire.pod.failed');

-- Each pod has one warning.
INSERT INTO taskwire.event_log (id, tier, stream, stream_seq, stored_at, type, subject, cluster, namespace, name, task_id, object_uid, time, terms, data)
SELECT uid, 'trouble', 'bench', nextval('place'), now(), 'taskwire.event.warning', namespace || '/' || name, cluster, namespace, name, task_id, uid, created_at,
    (CASE WHEN hashtext(uid) % 300 = 0 THEN 'failedmount mountvolume setup failed for volume tls secret not found'
        WHEN hashtext(uid) % 4 = 0 THEN 'unhealthy liveness probe failed dial tcp 10 4 2 17 8080 connect connection refused'
        ELSE 'failedscheduling 0 500 nodes are available insufficient nvidia com gpu' END || ' pod ' || translate(concat_ws(' ', name, node), '-', ' '))::tsvector,
    (SELECT sample('event.warning')::json)
FROM taskwire.pod_records;

-- The rest are routine: 5,000 of task 0, and an equal share for each task of the last week.
INSERT INTO taskwire.event_log (id, tier, stream, stream_seq, stored_at, type, subject, cluster, namespace, name, task_id, object_uid, time, data)
SELECT id, 'routine', 'bench', nextval('place'), came, 'taskwire.pod.running', namespace || '/' || name, cluster, namespace, name, id, id,
    came + interval '10 milliseconds' * i, (SELECT sample('pod.deleted')::json)
FROM (SELECT * FROM plan WHERE n < $TASKS * 7 / 90 ORDER BY n DESC) recent, generate_series(1, CASE WHEN n = 0 THEN 5000
    ELSE (SELECT ($EVENTS - 5000 - count(*)) / ($TASKS * 7 / 90 - 1) + 1 FROM taskwire.event_log)::integer END) i;

INSERT INTO taskwire.read_position (stream, stream_seq, stamp, whole_since) VALUES ('bench', nextval('place'), 0, 0);
