# Each .pyx is translated once. Its C is then compiled once for each variant, and each variant's
# modules are linked into one library, which kmeanspp_fast/_kernels/__init__.py loads. The modules
# in core/ use no vectors, so they make one library that serves every variant. Variants of one
# family differ only in their integer products, and share the objects of all other modules.

avx2 = ['-mavx2', '-mfma']
family_flags = {
  'baseline': [],
  'avx2': avx2,
  'avx512': avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl'],
  'neon': ['-DUSE_NEON'],
  'portable8': ['-DLANES=8', '-DLIKE_VNNI', '-Wno-psabi'],
  'portable16': ['-DLANES=16', '-Wno-psabi'],
}
# The variants that add to a family's flags.
extensions = {
  'avxvnni': ['avx2', '-mavxvnni'],
  'avx512vnni': ['avx512', '-mavx512vnni'],
  'neondot': ['neon', '-march=armv8.2-a+dotprod'],
}
integer_modules = ['packing', 'row_cache', 'scoring', 'tiled', 'yinyang_scan']

variants = get_option('variants')
if variants.length() == 0
  variants = {
    'x86_64': ['baseline', 'avx2', 'avxvnni', 'avx512', 'avx512vnni'],
    'aarch64': ['neon', 'neondot'],
  }.get(host_machine.cpu_family(), ['baseline'])
endif

c_args = [
  '-ffp-contract=off',  # the definition of "nearest" has no fused multiply-add
  '-fno-math-errno',
  '-fno-strict-aliasing',
  '-DCYTHON_CLINE_IN_TRACEBACK=0',
  '-DCYTHON_INLINE=inline __attribute__((always_inline))',  # kernels specialise on constants
] + cc.get_supported_arguments(
  '--param=max-completely-peeled-insns=2000',  # unrolled tiles keep their sums in registers
  '-Wno-unused-function',
)

package_folder = 'kmeanspp_fast/_kernels'
sources = run_command(list_sources, '.', '*.pxd', '*.pyx', check: true).stdout().splitlines()
layers = []
c_files = []
foreach path : sources
  if path.endswith('.pyx')
    layers += fs.parent(path)
    c_files += fs.stem(path) + '.c'
  endif
endforeach

translated = custom_target(
  'translate',
  output: c_files,
  depend_files: sources,
  command: [
    python, files('../tools/translate.py'), meson.current_source_dir(), '@OUTDIR@',
    get_option('boundscheck').to_string(),
  ],
)
custom_target(
  output: 'sources.sha256',
  depend_files: [sources, 'core/simd.h'],
  command: [python, files('..' / package_folder / 'fingerprint.py'), meson.current_source_dir()],
  capture: true,
  install: true,
  install_dir: py.get_install_dir() / package_folder,
  install_tag: 'python-runtime',
)

modules = {'core': [], 'integer': [], 'shared': []}
foreach index : range(layers.length())
  kind = fs.stem(c_files[index]) in integer_modules ? 'integer' : 'shared'
  kind = layers[index] == 'core' ? 'core' : kind
  modules += {kind: modules[kind] + [translated[index]]}
endforeach

# Free-threaded Python has a stable ABI from version 3.15.
is_free_threaded = '@0@'.format(py.get_variable('Py_GIL_DISABLED', 0)) == '1'
limited_api = is_free_threaded ? '3.15' : '3.14'
limited_args = [is_free_threaded ? '-DPy_LIMITED_API=0x030f0000' : '-DPy_LIMITED_API=0x030e0000']
if not get_option('python.allow_limited_api')
  limited_api = ''
  limited_args = []
endif

settings = {'c_pch': 'core/precompiled.h', 'include_directories': 'core'}
extension = settings + {'limited_api': limited_api, 'install': true, 'subdir': package_folder}
libm = cc.find_library('m', required: false)
py.extension_module(
  'common', modules['core'], c_args: c_args, dependencies: [openmp, libm], kwargs: extension,
)

shared = {}
foreach variant : variants
  family = extensions.get(variant, [variant])[0]
  if family not in shared
    objects = static_library(
      'shared_' + family,
      modules['shared'],
      c_args: c_args + limited_args + family_flags[family] + ['-DSHARED_BY_VARIANTS'],
      dependencies: py.dependency().partial_dependency(compile_args: true, includes: true),
      gnu_symbol_visibility: 'hidden',
      build_by_default: false,
      kwargs: settings,
    )
    shared += {family: objects.extract_all_objects(recursive: false)}
  endif
  py.extension_module(
    variant,
    modules['integer'],
    objects: shared[family],
    c_args: c_args + family_flags[family] + extensions.get(variant, [variant, []])[1],
    dependencies: libm,
    kwargs: extension,
  )
endforeach
