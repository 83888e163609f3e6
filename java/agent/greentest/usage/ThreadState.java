package greentest.usage;

import greentest.protocol.Scope;

/** The agent's state for one thread. */
public final class ThreadState {
    private static final ThreadLocal<ThreadState> CURRENT = new ThreadLocal<>();

    /** Whether the thread is running the agent's own code, whose reads do not count as inputs of any test. */
    public boolean isInAgent;

    /** The scope of the resource bundle that the thread last asked for. */
    String bundle = Scope.LIBRARY;

    /** The class that the thread last asked a class loader for. */
    String lastClassName = "";

    /** Whether Surefire is copying the system properties for a report. */
    boolean isCopyingProperties;

    /** Whether the thread may still be in a standard scan. See {@code Scans}. */
    boolean isInStandardScan;

    /**
     * The last class files that the thread read, in a ring buffer. Keeping only the latest is not enough: another
     * agent may load classes between the read and our transformer's call.
     */
    private final String[] classFiles = new String[16];
    private final Throwable[] stacks = new Throwable[classFiles.length];
    private int count;

    private ThreadState() {}

    /** The state of the calling thread. */
    public static ThreadState current() {
        ThreadState thread = CURRENT.get();
        if (thread == null) {
            thread = new ThreadState();
            CURRENT.set(thread);
        }
        return thread;
    }

    void readsClassFile(String path) {
        int slot = count++ % classFiles.length;
        classFiles[slot] = path;
        stacks[slot] = new Throwable();
        UsageLog.classFileRead(path, stacks[slot]);
    }

    /**
     * The file from which the class that is being defined was read. Null if the class comes from a jar or was
     * generated.
     */
    public String fileOf(String className) {
        String ending = count == 0 ? "" : "/" + className + ".class";
        for (int age = 1; age <= Math.min(count, classFiles.length); age++) {
            int slot = (count - age) % classFiles.length;
            String path = classFiles[slot];
            if (path != null && path.endsWith(ending)) {
                UsageLog.classFileLoaded(path, stacks[slot]);
                classFiles[slot] = null;
                stacks[slot] = null;
                return path;
            }
        }
        return null;
    }
}
