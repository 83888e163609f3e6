package greentest.shared;

/**
 * A pattern for the name of a class to instrument, as {@code package/Class}. A {@code ~} matches any text, since a
 * class's name may differ between releases of its library.
 */
public final class ClassPattern {
    private final String prefix;
    private final String suffix;

    /** The pattern may contain at most one {@code ~}. */
    public ClassPattern(String pattern) {
        int gap = pattern.indexOf('~');
        prefix = gap < 0 ? pattern : pattern.substring(0, gap);
        suffix = gap < 0 ? null : pattern.substring(gap + 1);
    }

    /** Whether a class's name matches. */
    public boolean is(String className) {
        return suffix == null ? className.equals(prefix) : className.startsWith(prefix) && className.endsWith(suffix);
    }
}
