package greentest.protocol;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.lang.reflect.ParameterizedType;
import java.util.Arrays;
import java.util.List;

/**
 * The Java half of {@code tests.rs}. It finds the messages and replies by reflection, so none can be forgotten here.
 * Each line that it prints is a label, a tab, and a value.
 */
public final class Samples {
    /**
     * How many messages are printed for each factory method. That is enough to use each constant of an enum, and
     * to give each boolean parameter a turn as the only true one.
     */
    private static final int VARIATIONS = 16;

    /** Each argument is the line of a reply. */
    public static void main(String[] replies) throws Exception {
        for (Class<?> factories : Arrays.asList(Message.class, UsageEvent.class)) {
            for (Method factory : factories.getDeclaredMethods()) {
                if (factory.getReturnType() == KeyedMessage.class) {
                    printKeyed(factory);
                } else if (Modifier.isPublic(factory.getModifiers()) && factory.getReturnType() == factories) {
                    for (int variation = 0; variation < VARIATIONS; variation++) {
                        printMessage(factory, variation);
                    }
                }
            }
        }
        for (Class<?> type : Reply.class.getDeclaredClasses()) {
            System.out.println("reply class\t" + type.getSimpleName());
        }
        for (String line : replies) {
            Reply reply = Reply.parse(Channel.decode(line));
            String description = reply.getClass().getSimpleName();
            for (Field field : reply.getClass().getFields()) {
                description += " " + field.getName() + " " + (field.get(reply) == null ? "None" : field.get(reply));
            }
            System.out.println("reply\t" + description);
        }
        for (String scope : Arrays.asList(Scope.NONE, Scope.LIBRARY, Scope.LIBRARY_STATE, Scope.SPRING,
                Scope.ofClass("a/B"), Scope.field("a/B.c"), Scope.bundle("texts"), Scope.context(1))) {
            System.out.println("scope\t" + scope);
        }
    }

    /** Prints the factory's name with the name and value of each argument, and then the message's line. */
    private static void printMessage(Method factory, int variation) throws Exception {
        Parameter[] parameters = factory.getParameters();
        Object[] arguments = new Object[parameters.length];
        String description = factory.getName();
        for (int i = 0; i < parameters.length; i++) {
            arguments[i] = sample(parameters[i].getType(), i, variation);
            description += " " + parameters[i].getName() + " " + arguments[i];
        }
        System.out.print("message\t" + description + "\t" + Channel.encode((Message) factory.invoke(null, arguments)));
    }

    /**
     * A value for the parameter at {@code position}; it differs from one position to the next. A string holds a
     * number, since Rust parses some strings as numbers.
     */
    private static Object sample(Class<?> type, int position, int variation) {
        if (type.isEnum()) {
            return type.getEnumConstants()[variation % type.getEnumConstants().length];
        } else if (type == boolean.class) {
            return position == variation;
        } else if (type == List.class) {
            return Arrays.asList("first", "second");
        }
        return type == String.class ? Integer.toString(position) : (Object) position;
    }

    /** Prints a message that has every key once. */
    @SuppressWarnings({"rawtypes", "unchecked"})
    private static void printKeyed(Method factory) throws Exception {
        KeyedMessage message = (KeyedMessage) factory.invoke(null);
        Class<?> keys = (Class<?>) ((ParameterizedType) factory.getGenericReturnType()).getActualTypeArguments()[0];
        for (Object key : keys.getEnumConstants()) {
            message.add((Enum) key, "sample");
        }
        System.out.print("keyed\t" + Channel.encode(message));
    }
}
