package store

import (
	"context"
	"errors"
	"fmt"
)

// selectAccess describes the server and what the current role may do on it. Its
// columns are the fields of [roleAccess].
const selectAccess = `
SELECT
	quote_ident(current_user),
	quote_ident(current_database()),
	current_setting('server_version'),
	current_setting('server_version_num')::int < 150000,
	current_setting('transaction_read_only')::bool,
	schema IS NOT NULL,
	has_database_privilege(current_database(), 'CREATE'),
	coalesce(has_schema_privilege(schema, 'USAGE') AND has_schema_privilege(schema, 'CREATE'), false),
	(
		SELECT min(relname::text)
		FROM pg_class
		WHERE relnamespace = schema
			AND relkind IN ('r', 'p') -- Plain and partitioned tables.
			AND NOT pg_has_role(relowner, 'USAGE')
	)
FROM (SELECT to_regnamespace('taskwire')::oid AS schema) taskwire_schema`

type roleAccess struct {
	role            string
	database        string
	serverVersion   string
	serverTooOld    bool
	readOnly        bool
	schemaExists    bool
	mayCreateSchema bool
	mayUseSchema    bool
	// unownedTable names one of the archive's tables that another role owns, if there is any.
	unownedTable *string
}

// Check returns what would keep this role from migrating or writing the archive.
func (s *Store) Check(ctx context.Context) error {
	var access roleAccess
	err := s.pool.QueryRow(ctx, selectAccess).Scan(
		&access.role,
		&access.database,
		&access.serverVersion,
		&access.serverTooOld,
		&access.readOnly,
		&access.schemaExists,
		&access.mayCreateSchema,
		&access.mayUseSchema,
		&access.unownedTable,
	)
	if err != nil {
		return Diagnose(err)
	}

	switch {
	case access.serverTooOld:
		return fmt.Errorf("the server is Postgres %s: upgrade it to 15 or later", access.serverVersion)
	case access.readOnly:
		return errors.New("the database is read-only, as a replica is: name the primary in --database-url")
	case !access.schemaExists && !access.mayCreateSchema:
		return fmt.Errorf("missing permission: GRANT CREATE ON DATABASE %s TO %s", access.database, access.role)
	case access.schemaExists && !access.mayUseSchema:
		return fmt.Errorf("missing permission: ALTER SCHEMA taskwire OWNER TO %s", access.role)
	case access.unownedTable != nil:
		return fmt.Errorf("missing permission: %s must own the tables of schema taskwire, such as %s",
			access.role, *access.unownedTable)
	}
	return nil
}
