project(
  'kmeanspp_fast',
  'c',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=c11'],
)

fs = import('fs')
py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

openmp = dependency('openmp', required: get_option('openmp'))
if not openmp.found()
  warning('Building without OpenMP: kmeanspp_fast will run on one thread.')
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
