import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.TypeKind;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.util.ElementFilter;
import javax.tools.ToolProvider;

/** Prints what javac resolves each method call under the current folder to: java ResolveCalls.java */
public class ResolveCalls extends TreePathScanner<Void, ResolveCalls.Scope> {
  /** The owner is the outermost method around a place, or null. */
  record Scope(String prefix, String owner) {}

  record Site(String caller, String name, Element target) {}

  private final JavacTask task;
  private final Trees trees;
  private final List<Object> defs = new ArrayList<>();
  private final List<Site> sites = new ArrayList<>();
  private final Map<ExecutableElement, String> ids = new LinkedHashMap<>();
  private CompilationUnitTree unit;
  private String file;

  ResolveCalls(JavacTask task) {
    this.task = task;
    this.trees = Trees.instance(task);
  }

  public static void main(String[] args) throws IOException {
    var compiler = ToolProvider.getSystemJavaCompiler();
    var manager = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8);
    var root = Path.of("").toRealPath();
    var sources = Files.walk(root).filter(p -> p.toString().endsWith(".java")).sorted().toList();
    // Annotations of other libraries are missing, which must not stop the attribution.
    var options = List.of("-proc:none", "--should-stop=ifError=FLOW");
    var files = manager.getJavaFileObjectsFromPaths(sources);
    var task = (JavacTask) compiler.getTask(null, manager, problem -> {}, options, null, files);
    var units = task.parse();
    task.analyze();
    var resolver = new ResolveCalls(task);
    for (var unit : units) {
      resolver.unit = unit;
      resolver.file = root.relativize(Path.of(unit.getSourceFile().toUri())).toString().replace('\\', '/');
      resolver.scan(unit, new Scope("", null));
    }
    System.out.println(json(resolver.facts()));
  }

  @Override
  public Void visitClass(ClassTree node, Scope scope) {
    var name = node.getSimpleName().isEmpty() ? "new@" + firstLine(node) : node.getSimpleName();
    return super.visitClass(node, new Scope(scope.prefix + name + ".", scope.owner));
  }

  @Override
  public Void visitMethod(MethodTree node, Scope scope) {
    long end = trees.getSourcePositions().getEndPosition(unit, node);
    if (end < 0 || !(trees.getElement(getCurrentPath()) instanceof ExecutableElement method)) {
      return null; // The compiler wrote this one.
    }
    var word = method.getKind() == ElementKind.CONSTRUCTOR ? "constructor" : node.getName();
    var name = scope.prefix + overloadMark(method) + word;
    var owner = scope.owner == null ? name : scope.owner;
    if (ids.containsValue(file + "::" + name)) {
      throw new IllegalStateException("Two definitions are named " + file + "::" + name);
    }
    ids.put(method, file + "::" + name);
    defs.add(List.of(file, name, firstLine(node), unit.getLineMap().getLineNumber(end - 1), owner));
    return super.visitMethod(node, new Scope(name + ".", owner));
  }

  @Override
  public Void visitMethodInvocation(MethodInvocationTree node, Scope scope) {
    var callee = node.getMethodSelect();
    var word = callee instanceof MemberSelectTree s ? s.getIdentifier() : ((IdentifierTree) callee).getName();
    if (scope.owner != null && !word.contentEquals("this") && !word.contentEquals("super")) {
      var target = trees.getElement(new TreePath(getCurrentPath(), callee));
      sites.add(new Site(file + "::" + scope.owner, word.toString(), target));
    }
    return super.visitMethodInvocation(node, scope);
  }

  /** The scorer takes a name's last part for the called word, so the parameters go before it. */
  private String overloadMark(ExecutableElement method) {
    var namesakes =
        method.getEnclosingElement().getEnclosedElements().stream()
            .filter(e -> e instanceof ExecutableElement && e.getSimpleName().equals(method.getSimpleName()));
    if (namesakes.count() < 2) {
      return "";
    }
    return method.getParameters().stream()
        .map(p -> task.getTypes().erasure(p.asType()).toString().replace("...", "[]").replaceAll(".*\\.", ""))
        .collect(Collectors.joining(",", "(", ")."));
  }

  private long firstLine(Tree node) {
    return unit.getLineMap().getLineNumber(trees.getSourcePositions().getStartPosition(unit, node));
  }

  private Map<String, Object> facts() {
    var rows = new ArrayList<Object>();
    for (var site : sites) {
      var targets = ids.containsKey(site.target) ? List.of(ids.get(site.target)) : List.of();
      rows.add(List.of(site.caller, site.name, targets, site.target instanceof ExecutableElement));
    }
    var overrides = new LinkedHashMap<String, Object>();
    ids.forEach(
        (method, id) -> {
          var type = (TypeElement) method.getEnclosingElement();
          var bases =
              ancestors(type.asType(), new LinkedHashSet<>()).stream()
                  .flatMap(base -> ElementFilter.methodsIn(base.getEnclosedElements()).stream())
                  .filter(other -> ids.containsKey(other) && task.getElements().overrides(method, other, type))
                  .map(ids::get)
                  .toList();
          if (!bases.isEmpty()) {
            overrides.put(id, bases);
          }
        });
    return Map.of("defs", defs, "sites", rows, "overrides", overrides, "protocol_methods", List.of());
  }

  private Set<Element> ancestors(TypeMirror type, Set<Element> found) {
    for (var base : task.getTypes().directSupertypes(type)) {
      if (base.getKind() == TypeKind.DECLARED && found.add(task.getTypes().asElement(base))) {
        ancestors(base, found);
      }
    }
    return found;
  }

  /** Names and paths hold nothing that JSON must escape. */
  private static String json(Object value) {
    if (value instanceof List<?> list) {
      return list.stream().map(ResolveCalls::json).collect(Collectors.joining(",", "[", "]"));
    }
    if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream()
          .map(entry -> json(entry.getKey()) + ":" + json(entry.getValue()))
          .collect(Collectors.joining(",", "{", "}"));
    }
    return value instanceof String ? "\"" + value + "\"" : value.toString();
  }
}
