package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.util.List;

/**
 * Records Spring's scans of a package, such as the one for components. A scan lists the package's folders and reads
 * every class in them. A <em>standard</em> scan looks only for components, entities or repositories. What it lists
 * and reads is marked as its own, so that greentest can count just the classes that it could match.
 */
final class Scans {
    private static final String COMPONENT_SCANNER =
            "org.springframework.context.annotation.ClassPathScanningCandidateComponentProvider";
    /** It looks only for JPA's annotations. */
    private static final String ENTITY_SCANNER = "org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypesScanner";
    private static final String ANNOTATION_FILTER = "org.springframework.core.type.filter.AnnotationTypeFilter";
    /** Spring Data's filter for the interfaces that extend its {@code Repository}. */
    private static final String REPOSITORY_FILTER =
            "org.springframework.data.repository.config.RepositoryComponentProvider$InterfaceTypeFilter";
    /** The files in which Spring Data looks for a repository's own methods. It takes them by their names alone. */
    private static final String REPOSITORY_IMPLEMENTATIONS = "**/*Impl.class";
    /** Spring Boot's search for a test's configuration class. It keeps the result for later Spring tests. */
    private static final String CONFIGURATION_FINDER = "org.springframework.boot.test.context.AnnotatedClassFinder";

    /**
     * The annotations that a standard scan may look for, by the start of their names. None of them is on an
     * annotation that {@code scan.rs} lists as harmless.
     */
    private static final String[] STANDARD_ANNOTATIONS = {
        "jakarta.", "javax.", "org.springframework.stereotype.", "org.springframework.data.",
        "org.springframework.cloud.openfeign.", "org.springframework.boot.SpringBootConfiguration",
        "org.springframework.boot.context.properties.", "org.springframework.boot.jackson.",
    };

    private Scans() {}

    /** {@code scanner} is about to scan a package and those below it. */
    static void starts(Object scanner, String packageName) {
        // A name with a wildcard or a placeholder may stand for any package.
        boolean isPlainName = packageName.matches("[\\p{L}\\p{N}_.]*");
        boolean isStandard = isPlainName && isStandard(scanner);
        ThreadState.current().isInStandardScan = isStandard;
        String retainedBy = isCalledBy(CONFIGURATION_FINDER) ? Scope.SPRING : Scope.LIBRARY;
        UsageLog.add(UsageEvent.scan(isPlainName ? packageName : "", isStandard, retainedBy));
    }

    /**
     * Whether a standard scan on this thread is itself listing a folder or reading a class file. What its filters
     * and conditions do otherwise, such as looking for a resource or loading a class, is no part of it.
     */
    static boolean isScanning() {
        ThreadState thread = ThreadState.current();
        if (!thread.isInStandardScan) {
            return false;
        }
        StackTraceElement[] stack = new Throwable().getStackTrace();
        boolean isOtherWork = false;
        for (int depth = 1; depth < stack.length; depth++) {
            String className = stack[depth].getClassName();
            if (isScanMethod(stack[depth])) {
                return !isOtherWork && (stack[depth - 1].getMethodName().equals("getResources") || Callers.isScan(stack));
            }
            isOtherWork |= stack[depth].getMethodName().equals("loadClass") || Probes.of(className) != null;
        }
        thread.isInStandardScan = false;
        return false;
    }

    private static boolean isScanMethod(StackTraceElement frame) {
        return frame.getClassName().equals(COMPONENT_SCANNER) ? frame.getMethodName().equals("scanCandidateComponents")
                : frame.getClassName().equals(ENTITY_SCANNER) && frame.getMethodName().equals("scanPackage");
    }

    private static boolean isStandard(Object scanner) {
        try {
            Class<?> provider = scanner.getClass();
            while (provider != null && !provider.getName().equals(COMPONENT_SCANNER)) {
                provider = provider.getSuperclass();
            }
            if (provider == null) {
                return scanner.getClass().getName().equals(ENTITY_SCANNER);
            }
            // Another library's subclass may decide for itself which classes match, without asking the filters.
            for (Class<?> type = scanner.getClass(); type != provider; type = type.getSuperclass()) {
                if (!type.getName().startsWith("org.springframework.")) {
                    return false;
                }
            }
            Object pattern = read(provider, "resourcePattern", scanner);
            if (pattern.equals(REPOSITORY_IMPLEMENTATIONS)) {
                return true;
            }
            for (Object filter : (List<?>) read(provider, "includeFilters", scanner)) {
                if (!isStandardFilter(filter)) {
                    return false;
                }
            }
            return pattern.equals("**/*.class") || pattern.equals("*.class");
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            return false;
        }
    }

    private static boolean isStandardFilter(Object filter) throws ReflectiveOperationException {
        if (!filter.getClass().getName().equals(ANNOTATION_FILTER)) {
            return filter.getClass().getName().equals(REPOSITORY_FILTER);
        }
        String annotation = ((Class<?>) read(filter.getClass(), "annotationType", filter)).getName();
        return Callers.startsWithAny(annotation, STANDARD_ANNOTATIONS) && Probes.of(annotation) == null;
    }

    private static Object read(Class<?> type, String field, Object owner) throws ReflectiveOperationException {
        return Heap.unlock(type.getDeclaredField(field)).get(owner);
    }

    private static boolean isCalledBy(String className) {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frame.getClassName().equals(className)) {
                return true;
            }
        }
        return false;
    }
}
