// Print what the TypeScript compiler resolves each named call to: node resolve_calls.cjs FOLDER
// Run it beside a node_modules that holds typescript and the package's dependencies.
const path = require("node:path");
const ts = require(require.resolve("typescript", { paths: [process.cwd()] }));

const files = ts.sys.readDirectory(path.resolve(process.argv[2]), [".ts", ".tsx"]).sort();
const program = ts.createProgram(files, {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  jsx: ts.JsxEmit.Preserve,
  strict: true,
  esModuleInterop: true,
  resolveJsonModule: true,
});
const checker = program.getTypeChecker();
const own = new Set(files);
const defs = [];
const calls = [];
const idOf = new Map();

const isFunctionValue = (node) => node && (ts.isArrowFunction(node) || ts.isFunctionExpression(node));
const nameOf = ({ name }) =>
  name && ts.isComputedPropertyName(name) ? name.getText().replaceAll(".", "_") : name?.text;
const shortName = (id) => id.split(/::|\./).pop();

function functionName(node) {
  if (ts.isConstructorDeclaration(node)) return "constructor";
  const declared = ts.isFunctionDeclaration(node) || ts.isMethodDeclaration(node) || ts.isAccessor(node);
  const signature = ts.isMethodSignature(node) && ts.isInterfaceDeclaration(node.parent);
  const holder = ts.isVariableDeclaration(node) || ts.isPropertyDeclaration(node) || ts.isPropertyAssignment(node);
  return declared || signature || (holder && isFunctionValue(node.initializer)) ? nameOf(node) : undefined;
}

function scopeName(node) {
  const value = ts.isVariableDeclaration(node) && node.initializer;
  const objectHolder = value && ts.isObjectLiteralExpression(value);
  const named = ts.isClassLike(node) || ts.isInterfaceDeclaration(node) || ts.isModuleDeclaration(node);
  return named || objectHolder ? nameOf(node) : undefined;
}

function collect(source) {
  const file = path.relative(process.cwd(), source.fileName).replaceAll(path.sep, "/");
  const line = (position) => source.getLineAndCharacterOfPosition(position).line + 1;
  const visit = (node, scope, owner) => {
    const name = functionName(node);
    const part = name ?? scopeName(node);
    if (part) scope = [...scope, part];
    if (name) {
      const full = scope.join(".");
      owner ??= full;
      defs.push([file, full, line(node.getStart()), line(node.getEnd()), owner]);
      idOf.set(node, `${file}::${full}`);
      if (node.initializer) idOf.set(node.initializer, `${file}::${full}`);
    }
    if (owner && ts.isCallExpression(node)) calls.push([`${file}::${owner}`, node]);
    ts.forEachChild(node, (child) => visit(child, scope, owner));
  };
  visit(source, [], undefined);
}

function resolve(caller, call) {
  let callee = call.expression;
  while (ts.isNonNullExpression(callee) || ts.isParenthesizedExpression(callee)) callee = callee.expression;
  const word = ts.isPropertyAccessExpression(callee) ? callee.name : callee;
  if (!ts.isMemberName(word)) return [];
  let symbol = checker.getSymbolAtLocation(word);
  if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
  // The symbol has every member of a union; the signature sees through destructuring.
  const declarations = symbol?.declarations ?? [];
  const named = (nodes) => nodes.map((node) => idOf.get(node)).filter((id) => id && shortName(id) === word.text);
  let targets = named(declarations);
  if (!targets.length) targets = named([checker.getResolvedSignature(call)?.declaration]);
  const outside = declarations.length > 0 && declarations.every((d) => !own.has(d.getSourceFile().fileName));
  // What `any`, a callback or a field of function type reaches, the compiler does not know.
  return [[caller, word.text, targets, targets.length > 0 || outside]];
}

function ancestors(declaration, found = new Set()) {
  for (const heritage of (declaration.heritageClauses ?? []).flatMap((clause) => clause.types)) {
    const type = checker.getTypeAtLocation(heritage);
    for (const part of type.isIntersection() ? type.types : [type]) {
      for (const base of part.getSymbol()?.declarations ?? []) {
        if (base.members && !found.has(base)) ancestors(base, found.add(base));
      }
    }
  }
  return found;
}

for (const file of files) collect(program.getSourceFile(file));

const overrides = {};
for (const [node, id] of idOf) {
  if (!nameOf(node) || !node.parent.heritageClauses) continue;
  const members = [...ancestors(node.parent)].flatMap((base) => [...base.members]);
  const inherited = members.filter((member) => nameOf(member) === nameOf(node));
  const bases = new Set(inherited.map((member) => idOf.get(member)).filter((base) => base && base !== id));
  if (bases.size) overrides[id] = [...bases];
}

const sites = calls.flatMap(([caller, call]) => resolve(caller, call));
console.log(JSON.stringify({ defs, sites, overrides, protocol_methods: [] }));
