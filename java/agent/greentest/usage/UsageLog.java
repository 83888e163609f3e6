package greentest.usage;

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
 * Collects, in order, the events that say what this JVM has used, until they are sent to greentest. A use is recorded
 * only once between two boundaries. A boundary is the start or end of a test class or of a {@code Scope}.
 *
 * <p>Class loaders call this class, so nothing is done under the lock except to fill collections.
 */
public final class UsageLog {
    private static final int MAX_EVENTS = 500_000;
    private static final Object LOCK = new Object();

    private static final Set<Object> RECORDED = new HashSet<>();
    /** Class files that were read and have not been defined as a class so far, each with the stack of the read. */
    private static final Map<String, Throwable> CLASS_FILES = new LinkedHashMap<>();

    private static List<UsageEvent> events = new ArrayList<>();

    private UsageLog() {}

    /** Whether this is the first such use since the last boundary. */
    static boolean isNew(Enum<?> kind, String subject) {
        return isNew(Arrays.<Object>asList(kind, subject));
    }

    /** Whether {@link #isNew} would be false, without noting the use. */
    static boolean hasRecorded(Enum<?> kind, String subject) {
        synchronized (LOCK) {
            return RECORDED.contains(Arrays.<Object>asList(kind, subject));
        }
    }

    private static boolean isNew(Object use) {
        synchronized (LOCK) {
            return RECORDED.size() >= MAX_EVENTS || RECORDED.add(use);
        }
    }

    /** Records an event. */
    public static void add(UsageEvent event) {
        synchronized (LOCK) {
            if (events.size() < MAX_EVENTS) {
                events.add(event);
            } else if (events.size() == MAX_EVENTS) {
                events.add(UsageEvent.incomplete("the tests use too many files to keep track of"));
            }
        }
    }

    /** Records an event even if the log is full, for data that would otherwise be lost. */
    static void addAlways(UsageEvent event) {
        add(event);
        synchronized (LOCK) {
            if (events.size() > MAX_EVENTS) {
                events.add(event);
            }
        }
    }

    /** Records an event, unless an equal one has been recorded since the last boundary. */
    public static void addOnce(UsageEvent event) {
        if (isNew(event)) {
            add(event);
        }
    }

    static void classFileRead(String path, Throwable stack) {
        synchronized (LOCK) {
            CLASS_FILES.putIfAbsent(path, stack);
        }
    }

    static void classFileLoaded(String path, Throwable stack) {
        synchronized (LOCK) {
            CLASS_FILES.remove(path, stack);
        }
    }

    /** Opens a scope. Until the scope closes, whatever is used also counts for every class that uses the scope. */
    public static void open(String scope) {
        addBoundary(UsageEvent.scopeOpened(scope));
    }

    /** Ends a scope. */
    public static void close(String scope) {
        addBoundary(UsageEvent.scopeClosed(scope));
    }

    private static void addBoundary(UsageEvent boundary) {
        noteClassFiles();
        Coverage.takeHits();
        synchronized (LOCK) {
            flushHits(false);
            add(boundary);
        }
    }

    /** Removes and returns the events so far, at the start or end of a test class. */
    public static List<UsageEvent> take() {
        noteClassFiles();
        Coverage.takeHits();
        synchronized (LOCK) {
            flushHits(true);
            List<UsageEvent> taken = events;
            events = new ArrayList<>();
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
            String retainedBy = Callers.retainingScope(stack);
            if (retainedBy != null) {
                add(UsageEvent.file(Callers.isScan(stack) ? FileAccess.SCAN : FileAccess.READ, file.getKey(), true, retainedBy));
            }
        }
    }

    private static void flushHits(boolean thorough) {
        String hits = Probes.takeHits(thorough);
        if (!hits.isEmpty()) {
            add(UsageEvent.hits(hits));
        }
        RECORDED.clear();
    }
}
