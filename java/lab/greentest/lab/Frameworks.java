package greentest.lab;

import java.lang.reflect.Array;
import java.util.List;

/** Runs a test class with the project's own framework, which is known only by reflection. */
final class Frameworks {
    private static final String LAUNCHER = "org.junit.platform.launcher.";

    private final ClassLoader loader;

    private Frameworks(ClassLoader loader) {
        this.loader = loader;
    }

    /** A class in which no test ran has not passed. The frameworks are tried in Surefire's order. */
    static boolean passes(Class<?> test, ClassLoader loader) throws ReflectiveOperationException {
        Frameworks frameworks = new Frameworks(loader);
        if (frameworks.has(LAUNCHER + "Launcher")) {
            return frameworks.platform(test);
        }
        if (frameworks.has("org.testng.TestNG")) {
            return frameworks.testNg(test);
        }
        return frameworks.has("org.junit.runner.JUnitCore") ? frameworks.junit4(test) : frameworks.junit3(test);
    }

    private boolean has(String name) {
        return loader.getResource(name.replace('.', '/') + ".class") != null;
    }

    private boolean platform(Class<?> test) throws ReflectiveOperationException {
        Class<?> selectors = type("org.junit.platform.engine.discovery.DiscoverySelectors");
        Class<?> builders = type(LAUNCHER + "core.LauncherDiscoveryRequestBuilder");
        Object selector = selectors.getMethod("selectClass", Class.class).invoke(null, test);
        Object builder = builders.getMethod("request").invoke(null);
        builders.getMethod("selectors", List.class).invoke(builder, List.of(selector));

        Object listener = make(LAUNCHER + "listeners.SummaryGeneratingListener");
        Object listeners = Array.newInstance(type(LAUNCHER + "TestExecutionListener"), 1);
        Array.set(listeners, 0, listener);
        Object launcher = type(LAUNCHER + "core.LauncherFactory").getMethod("create").invoke(null);
        type(LAUNCHER + "Launcher").getMethod("execute", type(LAUNCHER + "LauncherDiscoveryRequest"), listeners.getClass())
                .invoke(launcher, get(builder, "build"), listeners);
        Class<?> summaries = type(LAUNCHER + "listeners.TestExecutionSummary");
        Object summary = get(listener, "getSummary");
        return (Long) summaries.getMethod("getTotalFailureCount").invoke(summary) == 0
                && (Long) summaries.getMethod("getTestsSucceededCount").invoke(summary) > 0;
    }

    private boolean testNg(Class<?> test) throws ReflectiveOperationException {
        Object suite = type("org.testng.TestNG").getConstructor(boolean.class).newInstance(false);
        suite.getClass().getMethod("setTestClasses", Class[].class).invoke(suite, (Object) new Class<?>[] {test});
        get(suite, "run");
        return (Integer) get(suite, "getStatus") == 0;
    }

    private boolean junit4(Class<?> test) throws ReflectiveOperationException {
        Object core = make("org.junit.runner.JUnitCore");
        Object result = core.getClass().getMethod("run", Class[].class).invoke(core, (Object) new Class<?>[] {test});
        return (Boolean) get(result, "wasSuccessful") && (Integer) get(result, "getRunCount") > 0;
    }

    private boolean junit3(Class<?> test) throws ReflectiveOperationException {
        Object result = make("junit.framework.TestResult");
        Object suite = type("junit.framework.TestSuite").getConstructor(Class.class).newInstance(test);
        suite.getClass().getMethod("run", result.getClass()).invoke(suite, result);
        return (Boolean) get(result, "wasSuccessful");
    }

    private Class<?> type(String name) throws ClassNotFoundException {
        return loader.loadClass(name);
    }

    private Object make(String name) throws ReflectiveOperationException {
        return type(name).getConstructor().newInstance();
    }

    private static Object get(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }
}
