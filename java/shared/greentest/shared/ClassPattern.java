package greentest.shared;

/** A pattern for the name of a class to weave, with slashes. A {@code ~} matches any text, since releases differ. */
public final class ClassPattern {
    private final String prefix;
    private final String suffix;

    /** At most one {@code ~}. */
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
