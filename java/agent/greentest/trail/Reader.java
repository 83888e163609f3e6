package greentest.trail;

import greentest.protocol.Scope;

/** What one thread is in the middle of. */
public final class Reader {
    private static final ThreadLocal<Reader> CURRENT = new ThreadLocal<>();

    /** The thread is doing greentest's own work, which is no test's input. */
    public boolean isOurs;

    /** The scope of the resource bundle that it last asked for. */
    String bundle = Scope.LIBRARY;

    /** The class that it last asked a class loader for. */
    String lastClassName = "";

    /** A ring, because another agent may load classes between a file's being read and our turn to weave it. */
    private final String[] classFiles = new String[16];
    private final Throwable[] stacks = new Throwable[classFiles.length];
    private int count;

    private Reader() {}

    /** The calling thread's. */
    public static Reader current() {
        Reader reader = CURRENT.get();
        if (reader == null) {
            reader = new Reader();
            CURRENT.set(reader);
        }
        return reader;
    }

    void readsClassFile(String path) {
        int slot = count++ % classFiles.length;
        classFiles[slot] = path;
        stacks[slot] = new Throwable();
        Trail.classFileRead(path, stacks[slot]);
    }

    /** The file that a class which is being defined has come from, or null if it is from a jar or made up. */
    public String fileOf(String className) {
        String ending = count == 0 ? "" : "/" + className + ".class";
        for (int age = 1; age <= Math.min(count, classFiles.length); age++) {
            int slot = (count - age) % classFiles.length;
            String path = classFiles[slot];
            if (path != null && path.endsWith(ending)) {
                Trail.classFileLoaded(path, stacks[slot]);
                classFiles[slot] = null;
                stacks[slot] = null;
                return path;
            }
        }
        return null;
    }
}
