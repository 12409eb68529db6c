# The scripts are joined into one. Each names what it takes from the others, and what it gives them.
root: true
extends: eslint:recommended
env: { browser: true, es6: true }
globals: { ResizeObserver: readonly }
parserOptions: { ecmaVersion: 2019 }
rules:
  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 120]
  no-eval: error
  no-restricted-properties: [error, { property: innerHTML }, { property: outerHTML }, { property: insertAdjacentHTML }]
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
