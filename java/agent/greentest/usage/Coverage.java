package greentest.usage;

import static java.nio.charset.StandardCharsets.UTF_8;

import greentest.protocol.UsageEvent;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HashSet;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Moves JaCoCo's hits in the build's own classes to the usage log, where greentest charges them to test classes like
 * any other use. greentest later adds them to JaCoCo's file.
 */
public final class Coverage {
    /** The {@code ExecutionData} objects that JaCoCo has made since the last call of {@link #takeHits}. */
    private static final Queue<Object> NEW = new ConcurrentLinkedQueue<>();
    /** By JaCoCo's id for the class. */
    private static final Map<Long, CoveredClass> CLASSES = new ConcurrentHashMap<>();

    /** The build's own packages, each as {@code com/acme/}. Null if no hits are to be taken. */
    private static volatile Set<String> packages;

    private static final class CoveredClass {
        final String name;
        final long id;
        /** The array that the class's own code writes to. */
        final boolean[] probes;

        CoveredClass(String name, long id, boolean[] probes) {
            this.name = name;
            this.id = id;
            this.probes = probes;
        }
    }

    private Coverage() {}

    /** Starts to take the hits in the packages that {@code packageList} names, one a line. */
    public static void install(File packageList) throws IOException {
        packages = new HashSet<>(Files.readAllLines(packageList.toPath(), UTF_8));
    }

    static void addClass(Object executionData) {
        if (packages != null) {
            NEW.add(executionData);
        }
    }

    /** Records the hits since the last call. It holds no lock, so two threads may both record a hit. */
    static void takeHits() {
        if (packages == null) {
            return;
        }
        ThreadState thread = ThreadState.current();
        boolean wasInAgent = thread.isInAgent;
        thread.isInAgent = true;
        try {
            for (Object data = NEW.poll(); data != null; data = NEW.poll()) {
                String name = (String) get(data, "getName");
                if (packages.contains(name.substring(0, name.lastIndexOf('/') + 1))) {
                    long id = (Long) get(data, "getId");
                    CLASSES.put(id, new CoveredClass(name, id, (boolean[]) get(data, "getProbes")));
                }
            }
            for (CoveredClass covered : CLASSES.values()) {
                takeHits(covered);
            }
        } catch (ReflectiveOperationException | RuntimeException e) {
            UsageLog.add(UsageEvent.incomplete("JaCoCo's data cannot be read (" + e + ")"));
        } finally {
            thread.isInAgent = wasInAgent;
        }
    }

    private static void takeHits(CoveredClass covered) {
        StringBuilder hits = null;
        for (int probe = 0; probe < covered.probes.length; probe++) {
            if (covered.probes[probe]) {
                covered.probes[probe] = false;
                hits = (hits == null ? new StringBuilder() : hits).append(probe).append(' ');
            }
        }
        if (hits != null) {
            UsageLog.addAlways(UsageEvent.coverage(covered.name, covered.id, covered.probes.length, hits.toString()));
        }
    }

    private static Object get(Object executionData, String getter) throws ReflectiveOperationException {
        return executionData.getClass().getMethod(getter).invoke(executionData);
    }
}
