package greentest.agent;

/** The source name, name and display name that Surefire gives a test. */
final class TestName {
    final String source;
    final String name;
    final String label;

    /** {@code entry} is a Surefire {@code ReportEntry}. */
    TestName(Object entry) throws ReflectiveOperationException {
        source = Reflect.text(entry, "getSourceName");
        name = Reflect.text(entry, "getName");
        label = Reflect.has(entry, "getNameText") ? Reflect.text(entry, "getNameText") : "";
    }
}
