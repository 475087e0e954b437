-- Plan outlines gain `operation_counts`. The projection refills the table from the log.
DELETE FROM projection_positions WHERE name = 'plans';
TRUNCATE history_plans;
