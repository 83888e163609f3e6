package greentest.edits;

import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.EnhancedForLoopTree;
import com.sun.source.tree.ForLoopTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.NewClassTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.List;
import java.util.Set;
import javax.lang.model.type.TypeKind;

/** Gives a new collection its capacity, if the loop after it fills it from something whose size is known. */
final class SizeCollection extends Operator {
    private static final Set<String> ARRAY_BASED = Set.of("java.util.ArrayList", "java.util.ArrayDeque", "java.lang.StringBuilder");
    private static final Set<String> HASH_BASED =
            Set.of("java.util.HashMap", "java.util.HashSet", "java.util.LinkedHashMap", "java.util.LinkedHashSet");
    private static final Set<String> ADDING = Set.of("add", "addLast", "put", "append");

    SizeCollection(MethodBody body) {
        super(body, "size a collection");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof NewClassTree) || !(body.parent(tree) instanceof VariableTree) || !body.text(tree).endsWith("()")) {
            return null;
        }
        VariableTree collection = (VariableTree) body.parent(tree);
        String type = body.type(tree).toString().replaceAll("<.*", "");
        // Only declarations may come between, since any other statement may be what makes the size safe to read.
        List<? extends StatementTree> siblings = body.siblings(collection);
        Tree loop = siblings.stream()
                .skip(siblings.indexOf(collection) + 1)
                .filter(it -> !(it instanceof VariableTree))
                .findFirst()
                .orElse(null);
        String size = loop == null ? null : size(loop, collection);
        if (size == null || !ARRAY_BASED.contains(type) && !HASH_BASED.contains(type)
                || Call.all(body, loop).noneMatch(it -> ADDING.contains(it.name) && body.local(it.receiver) == collection)) {
            return null;
        }
        // A hash table grows when it is three quarters full.
        return newRewrite(tree).replace(body.end(tree) - 1, body.end(tree) - 1, HASH_BASED.contains(type) ? size + " * 4 / 3 + 1" : size);
    }

    /** An expression for how often the loop runs, which cannot be negative and can be used in the declaration; or null. */
    private String size(Tree loop, VariableTree collection) {
        Tree source = null;
        String size = "";
        if (loop instanceof EnhancedForLoopTree) {
            source = ((EnhancedForLoopTree) loop).getExpression();
            boolean isArray = body.type(source).getKind() == TypeKind.ARRAY;
            String name = source.toString().replaceFirst("\\.(entrySet|keySet|values)\\(\\)$", "");
            size = isArray ? source + ".length" : body.isA(source, "java.util.Collection") ? name + ".size()" : "";
        } else if (loop instanceof ForLoopTree && ((ForLoopTree) loop).getCondition() instanceof BinaryTree) {
            source = ((BinaryTree) ((ForLoopTree) loop).getCondition()).getRightOperand();
            size = source.toString();
        }
        boolean isKnown = size.matches("\\w+\\.(length|length\\(\\)|size\\(\\))")
                && body.all(IdentifierTree.class, source).map(body::local).allMatch(it -> it == null || body.isInScope(it, collection));
        return isKnown ? size : null;
    }
}
