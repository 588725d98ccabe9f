package store

import (
	"context"
	"errors"
	"fmt"
)

// Check returns what would keep this role from migrating or writing the archive.
func (s *Store) Check(ctx context.Context) error {
	var role, database, version string
	var old, readOnly, hasSchema, mayCreateSchema, mayUseSchema bool
	var othersTable *string
	err := s.readers.QueryRow(ctx, `
		SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('server_version'),
		       current_setting('server_version_num')::int < 150000, current_setting('transaction_read_only')::bool,
		       schema IS NOT NULL, has_database_privilege(current_database(), 'CREATE'),
		       coalesce(has_schema_privilege(schema, 'USAGE') AND has_schema_privilege(schema, 'CREATE'), false),
		       (SELECT min(relname::text) FROM pg_class WHERE relnamespace = schema AND relkind IN ('r', 'p') AND NOT pg_has_role(relowner, 'USAGE'))
		FROM (SELECT to_regnamespace('taskwire')::oid AS schema) AS ours`,
	).Scan(&role, &database, &version, &old, &readOnly, &hasSchema, &mayCreateSchema, &mayUseSchema, &othersTable)
	switch {
	case err != nil:
		return Diagnose(err)
	case old:
		return fmt.Errorf("the server is Postgres %s: upgrade it to 15 or later", version)
	case readOnly:
		return errors.New("the database is read-only, as a replica is: name the primary in --database-url")
	case !hasSchema && !mayCreateSchema:
		return fmt.Errorf("missing permission: GRANT CREATE ON DATABASE %s TO %s", database, role)
	case hasSchema && !mayUseSchema:
		return fmt.Errorf("missing permission: ALTER SCHEMA taskwire OWNER TO %s", role)
	case othersTable != nil:
		return fmt.Errorf("missing permission: %s must own the tables of schema taskwire, such as %s", role, *othersTable)
	}
	return nil
}
