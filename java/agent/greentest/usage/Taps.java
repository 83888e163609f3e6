package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.util.Properties;

/** The entry point for the methods in {@code Tap}. No exception leaves this class. */
public final class Taps {
    private Taps() {}

    /** Loads the classes that every tapped call needs. */
    public static void prepare() {
        UsageEvent.prepare();
        note(Tap.LOAD_CLASS, null, "java.lang.Object", null);
        on(Tap.INSPECT, Object.class, null, null);
        on(Tap.PROPERTY_READ, System.getProperties(), "java.home", null);
        JvmState.readsProperty("java.home");
        Contexts.isLoading();
    }

    /**
     * Called by each tapped method. {@code self} is the method's receiver, or null in a static method or a
     * constructor. {@code first} and {@code second} are the first two arguments. For a tap that takes the result,
     * {@code first} is that result.
     */
    public static void on(Tap tap, Object self, Object first, Object second) {
        // Test frameworks reflect millions of times, so this case is kept cheap.
        if (tap == Tap.INSPECT) {
            Probes.inspected((Class<?>) self);
            return;
        } else if (tap == Tap.JACOCO_CLASS) {
            Coverage.addClass(first);
            return;
        } else if (self instanceof Properties && !Environment.isSystemProperties(self)) {
            // A test may have replaced the system properties with a copy, in which it then left something.
            if (tap == Tap.PROPERTY_READ) {
                JvmState.readsProperty(first);
            }
            return;
        }
        ThreadState thread = ThreadState.current();
        if (self instanceof Properties && thread.isCopyingProperties) {
            return;
        } else if (thread.isInAgent) {
            // Note class files even while the agent's own code runs. When the agent inspects a field, the JVM
            // loads the field's type, and that class needs probes like any other.
            if ((tap == Tap.STREAM_IN || tap == Tap.PATH_OPEN) && String.valueOf(first).endsWith(".class")) {
                thread.readsClassFile(first.toString());
            }
            return;
        }
        thread.isInAgent = true;
        try {
            note(tap, self, first, second);
        } catch (RuntimeException e) {
            // Record nothing: the tapped method is about to reject an invalid argument, such as null.
        } finally {
            thread.isInAgent = false;
        }
    }

    private static void note(Tap tap, Object self, Object first, Object second) {
        switch (tap) {
            case FOR_NAME:
            case LOAD_CLASS:
                String name = (String) (first instanceof String ? first : second);
                ThreadState.current().lastClassName = name;
                if (!name.startsWith("java.") && UsageLog.isNew(Tap.LOAD_CLASS, name)) {
                    // Inspect the stack only for classes in the project's packages. A stack trace for every class
                    // of every library would be too slow.
                    String retainedBy = Probes.isInProjectPackage(name) ? Callers.retainingScope() : null;
                    UsageLog.add(UsageEvent.classLookup(name, retainedBy == null ? Scope.LIBRARY : retainedBy));
                }
                break;
            case BUNDLE:
                ThreadState.current().bundle = Scope.bundle((String) first);
                UsageLog.addOnce(UsageEvent.bundle((String) first));
                break;
            case VARIABLE:
                Environment.readsVariable((String) first);
                break;
            case ENVIRONMENT:
                Environment.lists(true, false);
                break;
            case PROPERTY_READ:
                JvmState.readsProperty(first);
                Environment.readsProperty((String) first);
                break;
            case PROPERTY_UPDATE:
                Environment.updatesProperty((String) first);
                break;
            case PROPERTY_LIST:
                Environment.lists(false, true);
                break;
            case PROPERTY_COPY_STARTS:
            case PROPERTY_COPY_ENDS:
                ThreadState.current().isCopyingProperties = tap == Tap.PROPERTY_COPY_STARTS;
                break;
            case BOOT_LIST:
                Environment.lists(true, true);
                break;
            case BOOT_BINDING:
            case BOOT_LOOKUP:
                Environment.binds(first.toString());
                break;
            case PROPERTY_WRITE:
                JvmState.setsProperty((String) first);
                break;
            case ALL_PROPERTIES:
                JvmState.takesAllProperties();
                if (!Environment.ARE_PROPERTIES_TAPPED) {
                    Environment.lists(false, true);
                }
                break;
            case REPLACE_PROPERTIES:
                JvmState.takesAllProperties();
                // The reads of the new properties are not recorded, so all of them count for all later classes.
                UsageLog.addOnce(UsageEvent.allProperties(Scope.LIBRARY));
                break;
            case DEFAULT_LOCALE:
            case DEFAULT_ZONE:
            case DEFAULT_STREAM:
                JvmState.setsCommonDefault();
                break;
            case DEFAULT_HANDLER:
            case DEFAULT_SELECTOR:
            case DEFAULT_AUTHENTICATOR:
            case DEFAULT_TLS:
            case DEFAULT_HTTPS:
            case DEFAULT_FACTORY:
            case SECURITY:
                JvmState.setsOtherDefault();
                break;
            case PROCESS:
                Outside.starts(((String[]) first)[0]);
                break;
            case PROCESS_STARTED:
                Outside.started((Process) first);
                break;
            case NATIVE:
                Outside.loads((Class<?>) first);
                break;
            case SOCKET_BIND:
            case CHANNEL_BIND:
                Outside.binds(self);
                break;
            case SOCKET_CONNECT:
            case CHANNEL_CONNECT:
                Outside.connects(self, first, second);
                break;
            case BEAN:
                Contexts.made(second);
                break;
            case COMPONENT_SCAN:
            case ENTITY_SCAN:
                Scans.starts(self, (String) first);
                break;
            default:
                FileUse.note(tap, self, first, second);
                break;
        }
    }
}
