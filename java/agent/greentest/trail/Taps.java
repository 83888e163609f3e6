package greentest.trail;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;

/** What tapped methods call. Nothing thrown leaves this class. */
public final class Taps {
    private Taps() {}

    /** Loads the classes that every tapped call needs. */
    public static void prepare() {
        UsageEvent.prepare();
        note(Tap.LOAD_CLASS, null, "java.lang.Object", null);
        on(Tap.INSPECT, Object.class, null, null);
        on(Tap.PROPERTY_READ, null, "java.home", null);
    }

    /** {@code self} is null where there is none yet; the others are the first two arguments, or the result. */
    public static void on(Tap tap, Object self, Object first, Object second) {
        // Test frameworks reflect by the million.
        if (tap == Tap.INSPECT) {
            Probes.inspected((Class<?>) self);
            return;
        } else if (tap == Tap.PROPERTY_READ && !JvmState.isLeft(first)) {
            return;
        }
        Reader reader = Reader.current();
        if (reader.isOurs) {
            // Looking at a field loads its type, and that class needs its probes like any other.
            if ((tap == Tap.STREAM_IN || tap == Tap.PATH_OPEN) && String.valueOf(first).endsWith(".class")) {
                reader.readsClassFile(first.toString());
            }
            return;
        }
        reader.isOurs = true;
        try {
            note(tap, self, first, second);
        } catch (RuntimeException e) {
            // An argument that the tapped method is about to refuse, such as null.
        } finally {
            reader.isOurs = false;
        }
    }

    private static void note(Tap tap, Object self, Object first, Object second) {
        switch (tap) {
            case FOR_NAME:
            case LOAD_CLASS:
                String name = (String) (first instanceof String ? first : second);
                Reader.current().lastClassName = name;
                if (!name.startsWith("java.") && Trail.isNew(Tap.LOAD_CLASS, name)) {
                    // Looking at the stack for every class of every library would be dear.
                    String keeper = Probes.isNearby(name) ? Callers.keeper() : null;
                    Trail.add(UsageEvent.classLookup(name, keeper == null ? Scope.LIBRARY : keeper));
                }
                break;
            case BUNDLE:
                Reader.current().bundle = Scope.bundle((String) first);
                Trail.addOnce(UsageEvent.bundle((String) first));
                break;
            case VARIABLE:
                readsEnvironment(tap, (String) first);
                break;
            case ENVIRONMENT:
                readsEnvironment(tap, "");
                break;
            case PROPERTY_READ:
                JvmState.readsProperty((String) first);
                break;
            case PROPERTY_WRITE:
                JvmState.setsProperty((String) first);
                break;
            case ALL_PROPERTIES:
                JvmState.takesAllProperties();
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
            default:
                FileUse.note(tap, self, first, second);
                break;
        }
    }

    private static void readsEnvironment(Tap tap, String name) {
        String keeper = Trail.isNew(tap, name) ? Callers.keeper() : null;
        if (keeper != null) {
            Trail.add(tap == Tap.VARIABLE ? UsageEvent.variable(name, keeper) : UsageEvent.environment(keeper));
        }
    }
}
