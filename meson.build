project(
  'kmeanspp_fast',
  'c',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=c11'],
)

fs = import('fs')
py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

if cc.get_argument_syntax() != 'gcc'
  error(
    'kmeanspp_fast needs Clang or GCC for their vector types, but the compiler is', cc.get_id() + '.',
    'On Windows, install LLVM, and set the environment variable CC to clang.',
  )
endif

openmp = dependency('openmp', required: get_option('openmp'))
if not openmp.found()
  warning('Building without OpenMP: kmeanspp_fast will run on one thread.')
elif host_machine.system() == 'darwin'
  # Two copies of libomp.dylib call each other's exported functions, and crash. A static copy that
  # exports nothing cannot. Homebrew has one; conda has not, but its packages share one library.
  homebrew = ['/opt/homebrew/opt/libomp/lib', '/usr/local/opt/libomp/lib']
  libomp = cc.find_library('omp', static: true, dirs: homebrew, required: false)
  if libomp.found()
    openmp = declare_dependency(
      dependencies: [openmp.partial_dependency(compile_args: true, includes: true), libomp],
      link_args: ['-Wl,-exported_symbol,_PyInit_*'],
    )
  endif
elif host_machine.system() == 'windows' and not meson.is_cross_build()
  # Python does not search PATH for the libraries that a module needs, so LLVM's goes beside them.
  libomp = fs.parent(find_program(cc.cmd_array()[-1]).full_path()) / 'libomp.dll'
  if fs.exists(libomp)
    folder = py.get_install_dir() / 'kmeanspp_fast/_kernels'
    install_data(libomp, install_dir: folder, install_tag: 'runtime')
  endif
endif

# Files are found when the build is configured, so a new one needs `meson setup --reconfigure`.
python = meson.is_cross_build() ? find_program('python3', native: true) : py
list_sources = [python, files('tools/list_sources.py')]

subdir('src')

package = run_command(list_sources, 'kmeanspp_fast', '*.py', '*.pyi', 'py.typed', check: true)
foreach path : package.stdout().splitlines()
  py.install_sources('kmeanspp_fast' / path, preserve_path: true)
endforeach

summary({'variants': variants, 'OpenMP': openmp.found()}, bool_yn: true, list_sep: ', ')
