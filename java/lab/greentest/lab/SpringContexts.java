package greentest.lab;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Describes the configurations in Spring's cache of test contexts, by reflection, so that they can be compared. */
final class SpringContexts {
    /** The class that holds the cache. */
    static final String DELEGATE = "org.springframework.test.context.cache.DefaultCacheAwareContextLoaderDelegate";

    /** The settings' values so far. A value is described by its index, since a property may hold a secret. */
    private final List<Object> values = new ArrayList<>();

    private SpringContexts() {}

    /** One line for each context. There are none if this release of Spring keeps its cache in another way. */
    static String describe(Class<?> delegate) {
        try {
            Object cache = field(delegate, null, "defaultContextCache");
            StringBuilder lines = new StringBuilder();
            SpringContexts contexts = new SpringContexts();
            for (Object configuration : ((Map<?, ?>) field(cache.getClass(), cache, "contextMap")).keySet().toArray()) {
                lines.append(contexts.describeOne(configuration));
            }
            return lines.toString();
        } catch (ReflectiveOperationException | RuntimeException e) {
            return "";
        }
    }

    /** {@code configuration} is a {@code MergedContextConfiguration}. */
    private String describeOne(Object configuration) throws ReflectiveOperationException {
        Map<String, Integer> settings = new TreeMap<>();
        settings.put("profiles", index(list(configuration, "getActiveProfiles")));
        settings.put("property files", index(list(configuration, "getPropertySourceLocations")));
        for (Object property : list(configuration, "getPropertySourceProperties")) {
            settings.put("the property " + property.toString().split("[=: ]", 2)[0], index(property));
        }
        for (Object customizer : (Collection<?>) call(configuration, "getContextCustomizers")) {
            String name = customizer.getClass().getSimpleName().replaceFirst("ContextCustomizer$", "");
            // These two only repeat the properties of the test's annotations, and its arguments.
            if (!name.equals("SpringBootTestAnnotation") && !name.equals("SpringBootTestArgs")) {
                settings.put(name.matches("Mockito|BeanOverride") ? "mock beans" : name, index(customizer));
            }
        }
        int base = index(List.of(
                configuration.getClass(), list(configuration, "getClasses"), list(configuration, "getLocations")));
        return Protocol.springContext(((Class<?>) call(configuration, "getTestClass")).getName(), base, settings);
    }

    private int index(Object value) {
        if (!values.contains(value)) {
            values.add(value);
        }
        return values.indexOf(value);
    }

    private static List<Object> list(Object configuration, String getter) throws ReflectiveOperationException {
        return Arrays.asList((Object[]) call(configuration, getter));
    }

    private static Object call(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }

    private static Object field(Class<?> type, Object target, String name) throws ReflectiveOperationException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(target);
    }
}
