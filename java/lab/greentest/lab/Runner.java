package greentest.lab;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;

/** A JVM that runs test classes against one variant after another. */
public final class Runner {
    private final Properties properties = (Properties) System.getProperties().clone();
    private URL[] fresh;
    private ClassLoader libraries;
    private Variant variant;

    private Runner() {}

    public static void main(String[] arguments) throws InterruptedException {
        Talk.serve(new Runner()::answer);
    }

    private List<String> answer(String[] question) throws IOException, ReflectiveOperationException, InterruptedException {
        switch (question[0]) {
            case "path":
                // What is in the second stays loaded, and so stays compiled.
                fresh = urls(question[1]);
                libraries = new URLClassLoader(urls(question[2]), Runner.class.getClassLoader());
                properties.setProperty("java.class.path", question[1] + File.pathSeparator + question[2]);
                return List.of("ok");
            case "load":
                if (variant != null) {
                    variant.close();
                }
                System.setProperties((Properties) properties.clone());
                variant = new Variant(fresh, libraries, question[1]);
                Thread.currentThread().setContextClassLoader(variant);
                return List.of("ok");
            case "run":
                Set<Thread> before = Thread.getAllStackTraces().keySet();
                boolean passed = Frameworks.passes(variant.loadClass(question[1]), variant);
                return List.of(passed ? "passed" : "failed", Boolean.toString(!passed && isStillBusy(before)));
            case "marks":
                return List.of("ok", Marks.hits(), Marks.calls());
            default:
                try (Variant old = new Variant(fresh, libraries, question[2]);
                        Variant changed = new Variant(fresh, libraries, question[3])) {
                    return new Comparison(question[1], old, changed).on(question[4]);
                }
        }
    }

    /** A test that timed out leaves its thread spinning, which would be billed to every later variant. */
    private static boolean isStillBusy(Set<Thread> before) {
        for (Map.Entry<Thread, StackTraceElement[]> thread : Thread.getAllStackTraces().entrySet()) {
            if (!before.contains(thread.getKey()) && thread.getKey().getState() == Thread.State.RUNNABLE) {
                return true;
            }
        }
        return false;
    }

    private static URL[] urls(String path) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (String entry : path.split(File.pathSeparator)) {
            if (!entry.isEmpty()) {
                urls.add(new File(entry).toURI().toURL());
            }
        }
        return urls.toArray(new URL[0]);
    }
}
