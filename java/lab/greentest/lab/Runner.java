package greentest.lab;

import greentest.lab.Protocol.Reply;
import greentest.lab.Protocol.Request;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;

/** The main class of the JVM that runs test classes against one variant after another. */
public final class Runner {
    /** The system properties to restore for each variant, since tests may change them. */
    private final Properties properties = (Properties) System.getProperties().clone();
    private URL[] reloadedPath;
    /** Loads the libraries. All variants share it, so that the libraries' classes stay loaded and JIT-compiled. */
    private ClassLoader libraries;
    private VariantClassLoader variant;

    private Runner() {}

    public static void main(String[] arguments) throws InterruptedException {
        RequestLoop.serve(new Runner()::handle);
    }

    private Reply handle(Request request) throws IOException, ReflectiveOperationException, InterruptedException {
        if (request instanceof Protocol.StartRunner) {
            return start((Protocol.StartRunner) request);
        }
        if (request instanceof Protocol.LoadVariant) {
            return load((Protocol.LoadVariant) request);
        }
        if (request instanceof Protocol.RunTestClass) {
            return run((Protocol.RunTestClass) request);
        }
        if (request instanceof Protocol.GetCoverage) {
            return Reply.coverage(MethodRecorder.executedStatements(), MethodRecorder.calls());
        }
        return compare((Protocol.CompareCalls) request);
    }

    private Reply start(Protocol.StartRunner request) throws IOException {
        reloadedPath = urls(request.reloadedPath);
        libraries = new URLClassLoader(urls(request.sharedPath), Runner.class.getClassLoader());
        String separator = File.pathSeparator;
        properties.setProperty(
                "java.class.path",
                String.join(separator, request.reloadedPath) + separator + String.join(separator, request.sharedPath));
        return Reply.done();
    }

    private Reply load(Protocol.LoadVariant request) throws IOException {
        if (variant != null) {
            variant.close();
        }
        System.setProperties((Properties) properties.clone());
        variant = new VariantClassLoader(reloadedPath, libraries, request.classes);
        Thread.currentThread().setContextClassLoader(variant);
        return Reply.done();
    }

    private Reply run(Protocol.RunTestClass request) throws ReflectiveOperationException {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        boolean passed = TestFrameworks.passes(variant.loadClass(request.name), variant);
        return Reply.testResult(passed, !passed && hasStrayThread(before));
    }

    private Reply compare(Protocol.CompareCalls request) throws IOException, InterruptedException {
        try (VariantClassLoader original = new VariantClassLoader(reloadedPath, libraries, request.original);
                VariantClassLoader changed = new VariantClassLoader(reloadedPath, libraries, request.variant)) {
            return new DifferentialTest(request.method, original, changed).run(request.calls);
        }
    }

    /**
     * Whether a thread that is not in {@code before} is still running. A test that timed out leaves its thread
     * spinning, and that energy would be charged to every later variant.
     */
    private static boolean hasStrayThread(Set<Thread> before) {
        for (Map.Entry<Thread, StackTraceElement[]> thread : Thread.getAllStackTraces().entrySet()) {
            if (!before.contains(thread.getKey()) && thread.getKey().getState() == Thread.State.RUNNABLE) {
                return true;
            }
        }
        return false;
    }

    private static URL[] urls(List<String> path) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (String entry : path) {
            if (!entry.isEmpty()) {
                urls.add(new File(entry).toURI().toURL());
            }
        }
        return urls.toArray(new URL[0]);
    }
}
