package greentest.agent;

import java.util.Enumeration;

/** Looks into JUnit 3's tree of suites, decorators and test cases. */
final class JUnit3Tests {
    private JUnit3Tests() {}

    /**
     * The class that all the test cases below {@code test} belong to. It is "" if they belong to several, or if
     * {@code test} is a single test case.
     */
    static String classOfGroup(Object test) throws ReflectiveOperationException {
        return isA(test, "junit.framework.TestCase") ? "" : commonClass(test);
    }

    private static String commonClass(Object test) throws ReflectiveOperationException {
        if (isA(test, "junit.extensions.TestDecorator")) {
            return commonClass(Reflect.call(test, "getTest"));
        } else if (isA(test, "junit.framework.JUnit4TestAdapter")) {
            return ((Class<?>) Reflect.call(test, "getTestClass")).getName();
        } else if (!isA(test, "junit.framework.TestSuite")) {
            return test.getClass().getName();
        }
        String common = "";
        for (Enumeration<?> children = (Enumeration<?>) Reflect.call(test, "tests"); children.hasMoreElements(); ) {
            String name = commonClass(children.nextElement());
            if (name.isEmpty() || !(common.isEmpty() || common.equals(name))) {
                return "";
            }
            common = name;
        }
        return common;
    }

    private static boolean isA(Object test, String className) {
        Class<?> type = test.getClass();
        while (type != null && !type.getName().equals(className)) {
            type = type.getSuperclass();
        }
        return type != null;
    }
}
