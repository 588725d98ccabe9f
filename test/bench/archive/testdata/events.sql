-- $EVENTS events, as the default retention leaves them: those about trouble for ninety days, and routine ones
-- for a week. This runs after records.sql, whose tables and functions it uses.

CREATE SEQUENCE stream_sequence CACHE 10000;

-- Create the daily partitions of the last week.
SELECT taskwire.add_event_days(ARRAY(
    SELECT now() - interval '1 day' * days_ago + interval '1 minute'
    FROM generate_series(0, 7) days_ago
));

-- Every node is added, and one in ten is lost for a day.
INSERT INTO taskwire.event_log (
    id, tier, stream, stream_seq, stored_at,
    type, subject, cluster, name, object_uid, time,
    data
)
SELECT md5(uid || verb), 'trouble', 'bench', nextval('stream_sequence'), now(),
    'taskwire.node.' || verb, name, cluster, name, uid, created_at + after,
    jsonb_strip_nulls(jsonb_build_object('cluster', cluster, 'node', node, 'cause', event_cause))
FROM taskwire.node_records,
    (VALUES
        ('added', interval '0', NULL),
        ('ready', '60 days', NULL),
        (
            'notready', '59 days',
            '{"code": "node_lost", "fault": "infrastructure", "summary": "The node stopped answering."}'::jsonb
        )
    ) templates (verb, after, event_cause)
WHERE verb = 'added' OR name LIKE '%7';

-- Each failed pod has an event for its failure. Rank 0 also has one with its last 50 log lines.
INSERT INTO taskwire.event_log (
    id, tier, stream, stream_seq, stored_at,
    type, subject, cluster, namespace, name, task_id, object_uid, time,
    data
)
SELECT md5(uid || type), 'trouble', 'bench', nextval('stream_sequence'), now(),
    type, namespace || '/' || name, cluster, namespace, name, task_id, uid, finished_at,
    data
FROM taskwire.pod_records,
    (VALUES
        ('taskwire.pod.failed', sample('pod.failed')),
        ('taskwire.log.captured', jsonb_build_object('log', jsonb_build_object(
            'container', 'trainer',
            'lines', array_fill('step 18200 | loss 2.0113 | lr 2.9e-04 | 41,203 tokens/s'::text, ARRAY[50])
        )))
    ) templates (type, data)
WHERE state = 'failed' AND (rank = 0 OR type = 'taskwire.pod.failed');

-- Each pod has one warning. Its search terms are rare, common or very common, so that searches meet all three.
INSERT INTO taskwire.event_log (
    id, tier, stream, stream_seq, stored_at,
    type, subject, cluster, namespace, name, task_id, object_uid, time,
    terms,
    data
)
SELECT uid, 'trouble', 'bench', nextval('stream_sequence'), now(),
    'taskwire.event.warning', namespace || '/' || name, cluster, namespace, name, task_id, uid, created_at,
    (
        CASE
            WHEN hashtext(uid) % 300 = 0
                THEN 'failedmount mountvolume setup failed for volume tls secret not found'
            WHEN hashtext(uid) % 4 = 0
                THEN 'unhealthy liveness probe failed dial tcp 10 4 2 17 8080 connect connection refused'
            ELSE 'failedscheduling 0 500 nodes are available insufficient nvidia com gpu'
        END
        || ' pod ' || translate(concat_ws(' ', name, node), '-', ' ')
    )::tsvector,
    (SELECT sample('event.warning')::json)
FROM taskwire.pod_records;

-- The remaining events are routine. Task 0 has 5,000, and the other tasks of the last week share the rest equally.
INSERT INTO taskwire.event_log (
    id, tier, stream, stream_seq, stored_at,
    type, subject, cluster, namespace, name, task_id, object_uid,
    time,
    data
)
SELECT id, 'routine', 'bench', nextval('stream_sequence'), created,
    'taskwire.pod.running', namespace || '/' || name, cluster, namespace, name, id, id,
    created + interval '10 milliseconds' * i,
    (SELECT sample('pod.deleted')::json)
FROM (SELECT * FROM plan WHERE n < $TASKS * 7 / 90 ORDER BY n DESC) recent,
    generate_series(1, CASE
        WHEN n = 0 THEN 5000
        ELSE (SELECT ($EVENTS - 5000 - count(*)) / ($TASKS * 7 / 90 - 1) + 1 FROM taskwire.event_log)::integer
    END) i;

INSERT INTO taskwire.read_position (stream, stream_seq, stamp, whole_since)
VALUES ('bench', nextval('stream_sequence'), 0, 0);
