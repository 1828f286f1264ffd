-- The cost by person and month, from the exports in the current folder and below it:
--
--   cd exports && duckdb < team_costs.sql
--
-- Costs are at the prices of each export's day. A month is in this machine's time zone.
WITH charges AS (
    SELECT record.person, unnest(charges, recursive := true)
    FROM read_json(
        '**/*.jsonl',
        format = 'newline_delimited',
        maximum_object_size = 200_000_000, -- A line is a whole session.
        columns = {
            record: 'STRUCT(person VARCHAR)',
            charges: 'STRUCT(key VARCHAR, session_requests BIGINT, "at" TIMESTAMPTZ, output BIGINT, cost_usd DOUBLE)[]'
        }
    )
),
-- Exports overlap. Of a charge's copies, the one that was exported with most of its session counts.
once AS (
    SELECT DISTINCT ON (key) * FROM charges ORDER BY key, session_requests DESC, output DESC, person
)
SELECT
    person,
    strftime("at", '%Y-%m') AS month,
    round(sum(cost_usd), 4) AS cost_usd,
    count(*) - count(cost_usd) AS unpriced_requests
FROM once
GROUP BY ALL
ORDER BY ALL;
