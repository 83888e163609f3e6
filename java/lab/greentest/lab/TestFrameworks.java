package greentest.lab;

import java.lang.reflect.Array;
import java.util.List;

/** Runs a test class with the project's own test framework, by reflection, since the lab is not compiled against it. */
final class TestFrameworks {
    private static final String LAUNCHER = "org.junit.platform.launcher.";

    private final ClassLoader loader;

    private TestFrameworks(ClassLoader loader) {
        this.loader = loader;
    }

    /**
     * Uses the first framework on the class path, in Surefire's order. Under the JUnit Platform and JUnit 4, a class in
     * which no test ran has not passed.
     */
    static boolean passes(Class<?> test, ClassLoader loader) throws ReflectiveOperationException {
        TestFrameworks frameworks = new TestFrameworks(loader);
        if (frameworks.hasClass(LAUNCHER + "Launcher")) {
            return frameworks.runPlatform(test);
        }
        if (frameworks.hasClass("org.testng.TestNG")) {
            return frameworks.runTestNg(test);
        }
        return frameworks.hasClass("org.junit.runner.JUnitCore") ? frameworks.runJunit4(test) : frameworks.runJunit3(test);
    }

    private boolean hasClass(String name) {
        return loader.getResource(name.replace('.', '/') + ".class") != null;
    }

    private boolean runPlatform(Class<?> test) throws ReflectiveOperationException {
        Class<?> selectors = loadClass("org.junit.platform.engine.discovery.DiscoverySelectors");
        Class<?> builders = loadClass(LAUNCHER + "core.LauncherDiscoveryRequestBuilder");
        Object selector = selectors.getMethod("selectClass", Class.class).invoke(null, test);
        Object builder = builders.getMethod("request").invoke(null);
        builders.getMethod("selectors", List.class).invoke(builder, List.of(selector));

        Object listener = newInstance(LAUNCHER + "listeners.SummaryGeneratingListener");
        Object listeners = Array.newInstance(loadClass(LAUNCHER + "TestExecutionListener"), 1);
        Array.set(listeners, 0, listener);
        Object launcher = loadClass(LAUNCHER + "core.LauncherFactory").getMethod("create").invoke(null);
        loadClass(LAUNCHER + "Launcher")
                .getMethod("execute", loadClass(LAUNCHER + "LauncherDiscoveryRequest"), listeners.getClass())
                .invoke(launcher, call(builder, "build"), listeners);
        Class<?> summaries = loadClass(LAUNCHER + "listeners.TestExecutionSummary");
        Object summary = call(listener, "getSummary");
        return (Long) summaries.getMethod("getTotalFailureCount").invoke(summary) == 0
                && (Long) summaries.getMethod("getTestsSucceededCount").invoke(summary) > 0;
    }

    private boolean runTestNg(Class<?> test) throws ReflectiveOperationException {
        Object suite = loadClass("org.testng.TestNG").getConstructor(boolean.class).newInstance(false);
        suite.getClass().getMethod("setTestClasses", Class[].class).invoke(suite, (Object) new Class<?>[] {test});
        call(suite, "run");
        return (Integer) call(suite, "getStatus") == 0;
    }

    private boolean runJunit4(Class<?> test) throws ReflectiveOperationException {
        Object core = newInstance("org.junit.runner.JUnitCore");
        Object result = core.getClass().getMethod("run", Class[].class).invoke(core, (Object) new Class<?>[] {test});
        return (Boolean) call(result, "wasSuccessful") && (Integer) call(result, "getRunCount") > 0;
    }

    private boolean runJunit3(Class<?> test) throws ReflectiveOperationException {
        Object result = newInstance("junit.framework.TestResult");
        Object suite = loadClass("junit.framework.TestSuite").getConstructor(Class.class).newInstance(test);
        suite.getClass().getMethod("run", result.getClass()).invoke(suite, result);
        return (Boolean) call(result, "wasSuccessful");
    }

    private Class<?> loadClass(String name) throws ClassNotFoundException {
        return loader.loadClass(name);
    }

    private Object newInstance(String name) throws ReflectiveOperationException {
        return loadClass(name).getConstructor().newInstance();
    }

    private static Object call(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }
}
