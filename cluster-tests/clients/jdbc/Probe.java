import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.util.StringJoiner;

/** Drives PostgreSQL's JDBC driver, and prints what it gives as lines of a label and values, with tabs between. */
public class Probe {
    /** The driver names a statement and asks for binary results from its fifth execution on. */
    private static final int EXECUTIONS = 8;

    /** Takes the URLs of an empty database and of the shop, and the CREATE TABLE and INSERT for every type. */
    public static void main(String[] args) throws SQLException {
        try (Connection empty = DriverManager.getConnection(args[0]); Connection shop = DriverManager.getConnection(args[1])) {
            roundTrip(empty, args[2], args[3]);
            printOrigins(shop);
            for (int run = 0; run < EXECUTIONS; run++) {
                describe(shop.getMetaData(), "run" + run + " ");
            }
        }
    }

    private static void roundTrip(Connection connection, String create, String insert) throws SQLException {
        // In the order of `EVERY_TYPE` in samples.py.
        Object[] values = {
            true, (short) -32768, Integer.MAX_VALUE, Long.MIN_VALUE, new BigDecimal("-1234567890123456789.0123456789"),
            0.5f, 1.25e-300, "ab ", "a\u00f1ejo \\ 'x'", LocalDate.parse("2020-02-29"), LocalTime.parse("23:59:59"),
            OffsetTime.parse("08:30Z"), LocalDateTime.parse("1969-12-31T23:59:59.000001"),
            OffsetDateTime.parse("2021-06-09T08:30Z"), "1 year 2 mons", "3 days 04:05:06", new byte[] {'a', '\'', '\\', 'z'},
            "{\"a\":[1,\"\u00e9\",null]}", "{\"version\":1,\"logm\":15,\"sparse\":{\"indices\":[],\"values\":[]}}",
        };
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.execute(create);
        }
        try (PreparedStatement add = connection.prepareStatement(insert);
             PreparedStatement read = connection.prepareStatement("select * from every_type where medium > ? limit 1")) {
            for (int run = 0; run < EXECUTIONS; run++) {
                for (int at = 0; at < values.length; at++) {
                    add.setObject(at + 1, values[at]);
                }
                add.addBatch();
                add.addBatch();
                add.executeBatch();
                read.setInt(1, 0);
                try (ResultSet row = read.executeQuery()) {
                    row.next();
                    printDifferences(row, values);
                }
            }
            printTypes(read.getMetaData());
        }
        connection.commit();
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(3);
            print("fetched", statement.executeQuery("select small from every_type"), "small");
        }
    }

    private static void printDifferences(ResultSet row, Object[] values) throws SQLException {
        StringJoiner line = new StringJoiner("\t").add("differences");
        for (int at = 0; at < values.length; at++) {
            Object sent = values[at] instanceof byte[] bytes ? java.util.HexFormat.of().formatHex(bytes) : values[at];
            Object read = sent instanceof String ? row.getString(at + 1) : row.getObject(at + 1, sent.getClass());
            if (!sent.equals(read)) {
                line.add(sent + " came back as " + read);
            }
        }
        System.out.println(line);
    }

    private static void printTypes(ResultSetMetaData columns) throws SQLException {
        for (int at = 1; at <= columns.getColumnCount(); at++) {
            columns.isNullable(at);
            String size = columns.getPrecision(at) + "\t" + columns.getScale(at);
            System.out.println("type\t" + columns.getColumnName(at) + "\t" + columns.getColumnTypeName(at) + "\t" + size);
        }
    }

    private static void printOrigins(Connection shop) throws SQLException {
        try (PreparedStatement read = shop.prepareStatement("select id as n, total, id + 1 from shop.orders")) {
            ResultSetMetaData columns = read.getMetaData();
            for (int at = 1; at <= columns.getColumnCount(); at++) {
                String name = ((org.postgresql.PGResultSetMetaData) columns).getBaseColumnName(at);
                System.out.println("origin\t" + columns.getTableName(at) + "\t" + name + "\t" + columns.isNullable(at));
            }
        }
    }

    private static void describe(DatabaseMetaData about, String run) throws SQLException {
        print(run + "catalogs", about.getCatalogs(), "TABLE_CAT");
        print(run + "schemas", about.getSchemas(null, "sh%"), "TABLE_SCHEM");
        print(run + "tables", about.getTables(null, "shop", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        print(run + "columns", about.getColumns(null, "shop", "customers", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE", "REMARKS");
        print(run + "primary", about.getPrimaryKeys(null, "shop", "customers"), "COLUMN_NAME", "KEY_SEQ");
        print(run + "imported", about.getImportedKeys(null, "shop", "orders"), "FKCOLUMN_NAME", "PKCOLUMN_NAME", "PK_NAME");
        print(run + "exported", about.getExportedKeys(null, "shop", "customers"), "FKTABLE_NAME", "FK_NAME");
        print(run + "indexes", about.getIndexInfo(null, "shop", "orders", false, true), "INDEX_NAME", "COLUMN_NAME");
        print(run + "identifier", about.getBestRowIdentifier(null, "shop", "orders", 0, true), "COLUMN_NAME");
        print(run + "grants", about.getTablePrivileges(null, "shop", "orders"), "GRANTEE", "PRIVILEGE");
        print(run + "column grants", about.getColumnPrivileges(null, "shop", "orders", "id"), "GRANTEE", "PRIVILEGE");
        print(run + "functions", about.getFunctions(null, "shop", "f%"), "FUNCTION_NAME");
        print(run + "procedures", about.getProcedures(null, "shop", "r%"), "PROCEDURE_NAME");
        print(run + "arguments", about.getProcedureColumns(null, "shop", "restock", "%"), "COLUMN_NAME", "TYPE_NAME");
        print(run + "types", about.getTypeInfo(), "TYPE_NAME");
        print(run + "own types", about.getUDTs(null, "%", "%", null), "TYPE_NAME");
        System.out.println(run + "limits\t" + about.getMaxTableNameLength() + "\t" + about.getDefaultTransactionIsolation());
    }

    private static void print(String label, ResultSet rows, String... columns) throws SQLException {
        try (rows) {
            while (rows.next()) {
                StringJoiner line = new StringJoiner("\t").add(label);
                for (String column : columns) {
                    line.add(rows.getString(column));
                }
                System.out.println(line);
            }
        }
    }
}
