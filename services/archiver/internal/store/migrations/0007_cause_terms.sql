-- +goose Up

-- A task is also found by its cause's code as one word, and by the cause's reason and
-- signature. This adds those words to older rows, as taskTerms does to new ones.
UPDATE taskwire.task_records
SET terms = terms || array_to_tsvector(ARRAY(
    SELECT left(word[1], 64)
    FROM regexp_matches(
        lower(concat_ws(' ', replace(cause_code, '_', ''), cause->>'reason', cause->>'signature')),
        '[[:alnum:]]+',
        'g'
    ) word
))
WHERE cause_code IS NOT NULL;
