package greentest.agent;

import greentest.protocol.Message.CaseStatus;
import greentest.usage.Contexts;
import greentest.usage.Probes;
import greentest.usage.UsageLog;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * The entry points for the methods in {@code HookPoint}. Each framework's objects are turned into a class name here.
 * No exception leaves this class: when in doubt, the test runs.
 */
public final class Hooks {
    private static File folder;
    private static String module;
    private static boolean records;
    private static Fork fork;
    private static volatile boolean isDisconnected;
    private static volatile boolean testNg;

    private Hooks() {}

    static synchronized void install(File channelFolder, String moduleName, boolean recording) {
        records = recording;
        folder = channelFolder;
        module = moduleName;
    }

    private static synchronized Fork fork() throws IOException {
        if (fork == null) {
            fork = new Fork(folder, module, records);
        }
        return fork;
    }

    /**
     * Called at the start of a woven method. If this returns false, a method of shape {@code GATE} returns at
     * once.
     */
    public static boolean enter(HookPoint point, Object self, Object subject) {
        try {
            return isDisconnected || onEnter(fork(), point, self, subject);
        } catch (IOException e) {
            isDisconnected = true;
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            // This release of the framework is unknown, so let the class run. greentest notices that the class was
            // not measured.
        }
        return true;
    }

    public static void exit(HookPoint point, Object self, Object subject) {
        try {
            if (!isDisconnected) {
                onExit(fork(), point, subject);
            }
        } catch (IOException e) {
            isDisconnected = true;
        } catch (RuntimeException e) {
            // Ignore the exception, for the same reason as in enter().
        }
    }

    /** Puts Surefire's {@code TestsToRun} in greentest's order. */
    public static Object result(Object testsToRun) {
        try {
            return isDisconnected ? testsToRun : fork().order(testsToRun);
        } catch (IOException e) {
            isDisconnected = true;
        } catch (ReflectiveOperationException | RuntimeException e) {
            // Keep Surefire's order. greentest notices that the classes did not run in the order that it asked
            // for.
        }
        return testsToRun;
    }

    private static boolean onEnter(Fork fork, HookPoint point, Object self, Object subject)
            throws IOException, ReflectiveOperationException {
        switch (point) {
            case CLASS_ORDERER:
                return !(fork.reorder && "junit.jupiter.testclass.order.default".equals(subject));
            case JUNIT3:
            case JUNIT4:
                return fork.gate(Reflect.text(subject, "getName"), self, subject);
            case JUNIT3_SUITE:
                return !fork.isBetweenMembers() || fork.gateMember(JUnit3Tests.classOfGroup(subject), subject);
            case JUNIT47:
                return fork.gateChild(Reflect.text(Reflect.call(subject, "getDescription"), "getDisplayName"), self, subject);
            case VINTAGE:
            case NODE:
                Object engine = optional(subject, "getParent");
                boolean topLevel = engine != null && optional(engine, "getParent") == null;
                return !topLevel || fork.gate(className(subject), engine, subject);
            case ENGINE_STARTED:
                if (fork.isIdle()) {
                    fork.watch(className(subject), subject);
                }
                break;
            case TESTNG_PROVIDER:
                testNg = true;
                break;
            case TESTNG_METHOD:
                if (testNg) {
                    Object method = ((List<?>) Reflect.call(self, "getTasks")).get(0);
                    fork.follow(Reflect.text(Reflect.call(method, "getTestClass"), "getName"));
                }
                break;
            case SET_COMPLETED:
                fork.completed(testNg);
                break;
            case JUNIT4_STARTED:
                fork.noteProgress();
                break;
            case STARTED:
                fork.testStarts(new TestName(subject));
                break;
            case SUCCEEDED:
                fork.report(CaseStatus.PASSED, subject);
                break;
            case FAILED:
            case ERRED:
                fork.report(CaseStatus.FAILED, subject);
                break;
            case SKIPPED:
            case ABORTED:
                fork.report(CaseStatus.SKIPPED, subject);
                break;
            case OUTPUT:
                fork.output.add(subject);
                break;
            case CONTEXT_USED:
                fork.usesContext(subject);
                break;
            case CONTEXT_LOADED:
                fork.loadsContext(subject, true);
                break;
            case BEAN_MADE:
            case RUNNER_MADE:
                shareWork(point, subject, true);
                break;
            default:
                break;
        }
        return true;
    }

    private static void onExit(Fork fork, HookPoint point, Object subject) throws IOException {
        if (point == HookPoint.CONTEXT_LOADED) {
            fork.loadsContext(subject, false);
        } else if (point == HookPoint.BEAN_MADE || point == HookPoint.RUNNER_MADE) {
            shareWork(point, subject, false);
        } else if (point == HookPoint.TESTNG_PROVIDER) {
            fork.completed(true);
        } else {
            fork.leave(subject, point == HookPoint.ENGINE_FINISHED);
        }
    }

    private static void shareWork(HookPoint point, Object subject, boolean starts) {
        if (records && point == HookPoint.BEAN_MADE) {
            Contexts.makesBean(starts);
        } else if (records && starts) {
            UsageLog.open(Probes.scopeOf((Class<?>) subject));
        } else if (records) {
            UsageLog.close(Probes.scopeOf((Class<?>) subject));
        }
    }

    /** The class behind a Platform descriptor or identifier, or "" if it stands for something else. */
    private static String className(Object node) throws ReflectiveOperationException {
        Object source = optional(node, "getSource");
        boolean isClass = source != null && source.getClass().getName().endsWith(".ClassSource");
        return isClass ? Reflect.text(source, "getClassName") : "";
    }

    private static Object optional(Object target, String getter) throws ReflectiveOperationException {
        return ((Optional<?>) Reflect.call(target, getter)).orElse(null);
    }
}
