package greentest.protocol;

import java.util.List;

/**
 * An entry of the usage log. No entry gets a reply. {@code retainedBy} is the scope that may keep what was read
 * and hand it to later tests, such as a library; it is empty if there is none. Events are created while the JVM is
 * loading classes, so this class must use no lambda, and no class that {@code prepare} does not load.
 */
public final class UsageEvent extends Message {
    /** How a file or folder was used. */
    public enum FileAccess {
        READ,
        /** A class file was read for its annotations only, as Spring does. */
        SCAN,
        /** Its existence or its attributes were asked for. */
        CHECK,
        LIST,
        /** It was created, truncated or deleted, so what it held before no longer matters. */
        OVERWRITE,
        /** It was changed in a way that may keep what it held before. */
        APPEND,
    }

    private static final String HITS = "hits";

    private UsageEvent(String... fields) {
        super(fields);
    }

    /** Loads the classes that events are made of, so that no tap has to load them. */
    public static void prepare() {
        file(FileAccess.READ, "", false, Scope.bundle("")).hashCode();
    }

    /** Whether the event says that the project's code has run. */
    public boolean isHits() {
        return fields().get(0).equals(HITS);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof UsageEvent && fields().equals(((UsageEvent) other).fields());
    }

    @Override
    public int hashCode() {
        return fields().hashCode();
    }

    /** Recording starts. */
    public static UsageEvent jvmStarted(String javaHome, String temporaryFolder, long epochMillis) {
        return new UsageEvent("jvm-started", javaHome, temporaryFolder, Long.toString(epochMillis));
    }

    /**
     * A class has been given the next free probe numbers: one for reflection on the class, then one for each method.
     */
    public static UsageEvent probes(String className, String file, List<String> methods) {
        return new UsageEvent(withList(methods, "probes", className, file));
    }

    /** The probes that were hit since the last such event, as numbers with spaces between. */
    public static UsageEvent hits(String probes) {
        return new UsageEvent(HITS, probes);
    }

    /** Until the scope closes, what is used also counts for whoever uses the scope. */
    public static UsageEvent scopeOpened(String scope) {
        return new UsageEvent("scope-opened", scope);
    }

    /** The work of a scope has ended. */
    public static UsageEvent scopeClosed(String scope) {
        return new UsageEvent("scope-closed", scope);
    }

    /** The running classes use the scope, and so depend on everything that it depends on. */
    public static UsageEvent scopeUsed(String scope) {
        return new UsageEvent("scope-used", scope);
    }

    /**
     * The running classes have left state in the scope, so later users of the scope depend on all that those classes
     * used.
     */
    public static UsageEvent scopeChanged(String scope) {
        return new UsageEvent("scope-changed", scope);
    }

    /** A class was asked for by name. */
    public static UsageEvent classLookup(String className, String retainedBy) {
        return new UsageEvent("class-lookup", className, retainedBy);
    }

    /** A resource bundle was asked for. */
    public static UsageEvent bundle(String name) {
        return new UsageEvent("bundle", name);
    }

    /** One environment variable was read. */
    public static UsageEvent variable(String name, String retainedBy) {
        return new UsageEvent("variable", name, retainedBy);
    }

    /** The environment variables were listed. */
    public static UsageEvent environment(String retainedBy) {
        return new UsageEvent("environment", retainedBy);
    }

    /** A library has looked for the variables whose names end in this suffix. */
    public static UsageEvent variableNames(String suffix) {
        return new UsageEvent("variable-names", suffix);
    }

    /** One system property was read. */
    public static UsageEvent property(String name, String retainedBy) {
        return new UsageEvent("property", name, retainedBy);
    }

    /** The system properties were listed. */
    public static UsageEvent allProperties(String retainedBy) {
        return new UsageEvent("all-properties", retainedBy);
    }

    /** Spring Boot has looked for a property that starts with this prefix. */
    public static UsageEvent boundProperties(String prefix) {
        return new UsageEvent("bound-properties", prefix);
    }

    /** JaCoCo's probes that were hit in a class since the last such event, as numbers with spaces between. */
    public static UsageEvent coverage(String className, long id, int probeCount, String probes) {
        return new UsageEvent("coverage", className, Long.toString(id), Integer.toString(probeCount), probes);
    }

    /** A test used something that cannot be recorded, as in "connects to db:5432". */
    public static UsageEvent outside(String description) {
        return new UsageEvent("outside", description);
    }

    /**
     * A test may use something that an earlier test left behind, such as an open connection, and the agent would
     * not see that use.
     */
    public static UsageEvent exposure(String description, String retainedBy) {
        return new UsageEvent("exposure", description, retainedBy);
    }

    /** A file or folder was used. {@code exists} is false for every write. */
    public static UsageEvent file(FileAccess access, String path, boolean exists, String retainedBy) {
        return new UsageEvent("file", access.name(), path, Boolean.toString(exists), retainedBy);
    }

    /**
     * Spring scans a package and those below it. A standard scan looks only for components, entities or
     * repositories. Any other may match any class.
     */
    public static UsageEvent scan(String packageName, boolean isStandard, String retainedBy) {
        return new UsageEvent("scan", packageName, Boolean.toString(isStandard), retainedBy);
    }

    /** A standard scan has listed, checked or read a path. */
    public static UsageEvent scanned(String path) {
        return new UsageEvent("scanned", path);
    }

    /** A class from a folder could not be given probes. */
    public static UsageEvent unprobed(String className, String cause) {
        return new UsageEvent("unprobed", className, cause);
    }

    /** The log has a gap, so no class of this JVM may get a pass. */
    public static UsageEvent incomplete(String cause) {
        return new UsageEvent("incomplete", cause);
    }
}
