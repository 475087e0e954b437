-- Removes the passwords that earlier imports stored. Duplicate detection and reconciliation read
-- neither the account code nor the rejects.

-- Line 12 of `texts` is the account code, which on Yeastar is the billing password. Legs are
-- matched by PBX, not by import, because a rollback reassigns shared legs to a later import.
UPDATE packed_legs
SET texts = regexp_replace(texts, '^((?:[^\n]*\n){11})[^\n]*', '\1')
WHERE line_of(texts, 12) IS NOT NULL
    AND pbx IN (SELECT pbx FROM cdr_imports WHERE report -> 'files' @> '[{"format": "yeastar"}]');

-- These two reasons quoted the first 200 characters of the row.
WITH replacements (old_template, new_template) AS (
    VALUES
        (
            'The row has the wrong number of columns: {value}',
            'The row has the wrong number of columns.'
        ),
        (
            'The row is cut short or has a quote that is not closed: {value}',
            'The row is cut short or has a quote that is not closed.'
        )
)
UPDATE cdr_imports
SET report = jsonb_set(report, '{rejects}', (
    SELECT jsonb_agg(
        CASE WHEN new_template IS NULL THEN reject ELSE jsonb_set(
            reject, '{reason}', jsonb_build_object('template', new_template)
        ) END
        ORDER BY ordinality
    )
    FROM jsonb_array_elements(report -> 'rejects') WITH ORDINALITY AS rejects (reject, ordinality)
    LEFT JOIN replacements ON old_template = reject #>> '{reason,template}'
))
WHERE jsonb_array_length(report -> 'rejects') > 0;
