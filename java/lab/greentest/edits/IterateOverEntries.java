package greentest.edits;

import com.sun.source.tree.EnhancedForLoopTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.List;
import java.util.stream.Collectors;
import javax.lang.model.type.DeclaredType;
import javax.lang.model.type.TypeMirror;

/** Loops over a map's entries, where a loop over its keys looks each key up again. */
final class IterateOverEntries extends Operator {
    IterateOverEntries(MethodBody body) {
        super(body, "loop over a map's entries instead of its keys");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof EnhancedForLoopTree) || !(((EnhancedForLoopTree) tree).getExpression() instanceof MethodInvocationTree)) {
            return null;
        }
        EnhancedForLoopTree loop = (EnhancedForLoopTree) tree;
        Call keys = new Call((MethodInvocationTree) loop.getExpression());
        if (!keys.is("keySet", 0) || !(keys.receiver instanceof IdentifierTree) || !body.isA(keys.receiver, "java.util.Map")) {
            return null;
        }
        VariableTree key = loop.getVariable();
        String map = keys.receiver.toString();
        List<Call> lookUps = Call.all(body, loop.getStatement())
                .filter(it -> it.is("get", 1) && it.receiver.toString().equals(map) && body.local(it.arguments.get(0)) == key)
                .collect(Collectors.toList());
        long usesOfMap = body.all(IdentifierTree.class, loop.getStatement()).filter(it -> it.toString().equals(map)).count();
        List<? extends TypeMirror> types = ((DeclaredType) body.type(keys.receiver)).getTypeArguments();
        if (lookUps.isEmpty() || usesOfMap > lookUps.size() || body.isWritten(key, loop) || types.size() != 2
                || !types.stream().allMatch(Operator::isDenotable)) {
            return null;
        }
        Rewrite rewrite = newRewrite(loop);
        String entry = newLocalName("entry");
        String type = rewrite.typeName("java.util.Map.Entry<" + types.get(0) + "," + types.get(1) + ">");
        rewrite.replace(key, "final " + type + " " + entry).replace(keys.tree, map + ".entrySet()");
        lookUps.forEach(it -> rewrite.replace(it.tree, entry + ".getValue()"));
        body.uses(key, loop).stream()
                .filter(use -> lookUps.stream().noneMatch(it -> body.contains(it.tree, use)))
                .forEach(use -> rewrite.replace(use, entry + ".getKey()"));
        return rewrite;
    }
}
