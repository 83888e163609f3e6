package greentest.shared;

/** The name of a class to weave, with slashes. A {@code ~} in it stands for anything, since releases differ. */
public final class Owner {
    private final String prefix;
    private final String suffix;

    /** At most one {@code ~}. */
    public Owner(String pattern) {
        int gap = pattern.indexOf('~');
        prefix = gap < 0 ? pattern : pattern.substring(0, gap);
        suffix = gap < 0 ? null : pattern.substring(gap + 1);
    }

    /** Whether a class is one. */
    public boolean is(String className) {
        return suffix == null ? className.equals(prefix) : className.startsWith(prefix) && className.endsWith(suffix);
    }
}
