package greentest.agent;

import greentest.shared.ClassPattern;

/** The methods of Surefire, the test frameworks and Spring that call {@link Hooks}. */
public enum HookPoint {
    ORDER(Shape.RESULT, "org/apache/maven/surefire/~util/DefaultRunOrderCalculator", "orderTestClasses"),
    /** Surefire 3.6 turns {@code runOrder} into a Jupiter ClassOrderer too, which would undo greentest's order. */
    CLASS_ORDERER(Shape.GATE, "org/apache/maven/surefire/junitplatform/JUnitPlatformProvider", "setOrdererIfMissing"),

    JUNIT3(Shape.GATE, "org/apache/maven/surefire/junit/JUnit3Provider", "executeTestSet"),
    JUNIT3_SUITE(Shape.GATE, "junit/framework/TestSuite", "runTest"),
    JUNIT4(Shape.GATE, "org/apache/maven/surefire/junit4/JUnit4Provider", "executeTestSet"),
    JUNIT47(Shape.GATE, "org/junit/runners/Suite", "runChild"),
    VINTAGE(Shape.GATE, "org/junit/vintage/engine/execution/RunnerExecutor", "execute"),
    /**
     * Jupiter, and every engine that shares its executor. The hook is given the task's descriptor as its
     * {@code subject}.
     */
    NODE(Shape.GATE, "org/junit/platform/engine/support/hierarchical/NodeTestTask", "execute"),

    /** Other Platform engines can be watched but not stopped. */
    ENGINE_STARTED(Shape.WATCH, "org/apache/maven/surefire/junitplatform/RunListenerAdapter", "executionStarted"),
    ENGINE_FINISHED(Shape.AROUND, "org/apache/maven/surefire/junitplatform/RunListenerAdapter", "executionFinished"),
    TESTNG_PROVIDER(Shape.AROUND, "org/apache/maven/surefire/testng/TestNGProvider", "invoke"),
    TESTNG_METHOD(Shape.WATCH, "org/testng/internal/~TestMethodWorker", "run"),

    /** Shows that JUnit 4 is making progress, where Surefire holds its reports back, as it does with {@code parallel}. */
    JUNIT4_STARTED(Shape.WATCH, "org/junit/runner/notification/RunNotifier", "fireTestStarted"),

    STARTED(Shape.WATCH, HookPoint.LISTENER, "testStarting"),
    SUCCEEDED(Shape.WATCH, HookPoint.LISTENER, "testSucceeded"),
    FAILED(Shape.WATCH, HookPoint.LISTENER, "testFailed"),
    ERRED(Shape.WATCH, HookPoint.LISTENER, "testError"),
    SKIPPED(Shape.WATCH, HookPoint.LISTENER, "testSkipped"),
    ABORTED(Shape.WATCH, HookPoint.LISTENER, "testAssumptionFailure"),
    SET_COMPLETED(Shape.WATCH, HookPoint.LISTENER, "testSetCompleted"),
    OUTPUT(Shape.WATCH, HookPoint.LISTENER, "writeTestOutput"),

    CONTEXT_USED(Shape.WATCH, HookPoint.SPRING, "loadContext"),
    CONTEXT_LOADED(Shape.AROUND, HookPoint.SPRING, "loadContextInternal"),
    BEAN_MADE(Shape.AROUND, "org/springframework/beans/factory/support/AbstractAutowireCapableBeanFactory", "doCreateBean"),
    /** JUnit 4 calls a class's data providers here, which may be long before the class starts. */
    RUNNER_MADE(Shape.AROUND, "org/junit/runners/model/RunnerBuilder", "safeRunnerForClass");

    private static final String LISTENER = "org/apache/maven/surefire/~booter/ForkingRunListener";
    private static final String SPRING = "org/springframework/test/context/cache/DefaultCacheAwareContextLoaderDelegate";

    /** How a method is woven. */
    public enum Shape {
        /** Calls {@code enter} first. */
        WATCH,
        /** Calls {@code enter} first and {@code exit} however it ends. */
        AROUND,
        /** Like {@code AROUND}, and returns at once if {@code enter} returns false. */
        GATE,
        /** Hands the method's return value to {@code Hooks.result}, and returns what that hook returns. */
        RESULT
    }

    public final Shape shape;
    public final String method;
    private final ClassPattern owner;

    HookPoint(Shape shape, String owner, String method) {
        this.shape = shape;
        this.method = method;
        this.owner = new ClassPattern(owner);
    }

    public boolean isIn(String className) {
        return owner.is(className);
    }
}
