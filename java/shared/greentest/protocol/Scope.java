package greentest.protocol;

/** The names of scopes. A scope is work or state that later test classes reuse, and so depend on. */
public final class Scope {
    /** No scope: what was read counts only for the running test. */
    public static final String NONE = "";
    /** What libraries have read, and may have kept. It counts for every later class. */
    public static final String LIBRARY = "library";
    /** What tests have left in the static fields of libraries. */
    public static final String LIBRARY_STATE = "library state";
    /** What Spring's test support has read, and may have kept. Every context depends on it. */
    public static final String SPRING = "spring";

    private Scope() {}

    /**
     * The work that is done once for a class, such as its static initialiser. The name is as
     * {@code package/Class}.
     */
    public static String ofClass(String className) {
        return "class " + className;
    }

    /** What tests have left in a static field, named as {@code package/Class.field}. */
    public static String field(String name) {
        return "field " + name;
    }

    /** A cached Spring context. */
    public static String context(int number) {
        return "context " + number;
    }

    /** A resource bundle, which the JDK caches. */
    public static String bundle(String name) {
        return "bundle " + name;
    }

    /** What tests have left in a system property. */
    public static String property(String name) {
        return "property " + name;
    }
}
