package greentest.trail;

import greentest.protocol.UsageEvent;
import greentest.protocol.UsageEvent.FileAccess;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What this JVM has used, in order, until greentest is told. A use is noted once between two
 * boundaries: the start of a test class, or of a <em>scope</em>, which is work that others reuse.
 *
 * <p>Class loaders call in here, so nothing is done under the lock but to fill collections.
 */
public final class Trail {
    private static final int MOST_STEPS = 500_000;
    private static final Object LOCK = new Object();

    private static final Set<Object> NOTED = new HashSet<>();
    /** Class files that were read, and not or not yet turned into a class; each with who read it. */
    private static final Map<String, Throwable> CLASS_FILES = new LinkedHashMap<>();

    private static List<UsageEvent> steps = new ArrayList<>();

    private Trail() {}

    /** Whether this is the first such use since the last boundary. */
    static boolean isNew(Enum<?> kind, String subject) {
        return isNew(Arrays.<Object>asList(kind, subject));
    }

    private static boolean isNew(Object use) {
        synchronized (LOCK) {
            return NOTED.size() >= MOST_STEPS || NOTED.add(use);
        }
    }

    /** Notes a step. */
    public static void add(UsageEvent step) {
        synchronized (LOCK) {
            if (steps.size() < MOST_STEPS) {
                steps.add(step);
            } else if (steps.size() == MOST_STEPS) {
                steps.add(UsageEvent.incomplete("the tests use too many files to keep track of"));
            }
        }
    }

    /** Notes a step, unless it has been noted since the last boundary. */
    public static void addOnce(UsageEvent step) {
        if (isNew(step)) {
            add(step);
        }
    }

    static void classFileRead(String path, Throwable reader) {
        synchronized (LOCK) {
            CLASS_FILES.putIfAbsent(path, reader);
        }
    }

    static void classFileLoaded(String path, Throwable reader) {
        synchronized (LOCK) {
            CLASS_FILES.remove(path, reader);
        }
    }

    /** From here on, what is used also counts for whoever inherits this scope. */
    public static void open(String scope) {
        pass(UsageEvent.scopeOpened(scope));
    }

    /** Ends a scope. */
    public static void close(String scope) {
        pass(UsageEvent.scopeClosed(scope));
    }

    private static void pass(UsageEvent boundary) {
        noteClassFiles();
        synchronized (LOCK) {
            endStretch(false);
            add(boundary);
        }
    }

    /** Hands over the steps so far, at the start or end of a test class. */
    public static List<UsageEvent> take() {
        noteClassFiles();
        synchronized (LOCK) {
            endStretch(true);
            List<UsageEvent> taken = steps;
            steps = new ArrayList<>();
            return taken;
        }
    }

    private static void noteClassFiles() {
        Map<String, Throwable> read;
        synchronized (LOCK) {
            read = new LinkedHashMap<>(CLASS_FILES);
            CLASS_FILES.clear();
        }
        for (Map.Entry<String, Throwable> file : read.entrySet()) {
            StackTraceElement[] stack = file.getValue().getStackTrace();
            String keeper = Callers.keeper(stack);
            if (keeper != null) {
                add(UsageEvent.file(Callers.isScan(stack) ? FileAccess.SCAN : FileAccess.READ, file.getKey(), true, keeper));
            }
        }
    }

    private static void endStretch(boolean thorough) {
        String hits = Probes.takeHits(thorough);
        if (!hits.isEmpty()) {
            add(UsageEvent.hits(hits));
        }
        NOTED.clear();
    }
}
